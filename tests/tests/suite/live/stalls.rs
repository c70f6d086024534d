//! Sessions that exist but will not go on by themselves.

use serde_json::json;
use sitrep_tests::lab::Lab;

use super::Subject;

#[test]
#[ignore = "needs scripts/test"]
fn a_silent_model_is_a_stall_and_a_silent_tool_is_not() {
    let lab = Lab::default();
    let vm = lab.vm("vm-a");
    vm.write("sitrep/config.toml", "no_progress_after = '5s'\nunanswered_after = '3s'\n");
    let _up = vm.start_hub("up");
    for (command, tool, allow) in [("claude", "TOOL", "1"), ("codex", "ESCALATE", "1"), ("pi", "TOOL", "Enter")] {
        let session = Subject::launch(&vm, &vm, command);
        session.pane.enter(&format!("{tool} touch gated; sleep 9"));
        session.becomes(json!({"state": "waiting", "liveness": "stalled", "reason": "unanswered"}));
        session.pane.press(allow);
        session.becomes(json!({"state": "ready"}));
        assert!(
            vm.list(&format!("history {}", session.id)).iter().all(|event| event["reason"] != "no_progress"),
            "{command}"
        );

        session.pane.enter("HANG 600");
        session.becomes(json!({"state": "working", "liveness": "stalled", "reason": "no_progress", "attention": true}));
    }
}

#[test]
#[ignore = "needs scripts/test"]
fn a_suspended_harness_is_stalled_until_it_is_brought_back() {
    let lab = Lab::default();
    let vm = lab.vm("vm-a");
    let _up = vm.start_hub("up");
    let session = Subject::launch(&vm, &vm, "pi");
    session.set_working();
    session.pane.press("C-z");
    session.becomes(json!({"state": "working", "liveness": "stalled", "reason": "suspended"}));
    session.pane.press("fg Enter");
    session.becomes(json!({"state": "working", "liveness": "alive"}));
}

#[test]
#[ignore = "needs scripts/test"]
fn a_harness_whose_wrapper_is_killed_has_fallen_back_to_the_shell() {
    let lab = Lab::default();
    let vm = lab.vm("vm-a");
    let _up = vm.start_hub("up");
    let pane = vm.shell();
    pane.enter("sh -c 'echo $$ >wrapper; launch claude; true'");
    let session = Subject::find(&vm, &vm, pane, "claude");
    session.set_working();
    vm.run("kill -9 $(cat wrapper)");
    session.becomes(json!({"liveness": "stalled", "reason": "fell_back_to_shell"}));
}

#[test]
#[ignore = "needs scripts/test"]
fn headless_runs_and_background_tasks_are_followed() {
    let lab = Lab::default();
    let vm = lab.vm("vm-a");
    let _up = vm.start_hub("up");
    for (harness, arguments) in [("claude", "-p"), ("codex", "exec --skip-git-repo-check")] {
        for (prompt, ending) in [("SLOW 4", "ended"), ("ERR400", "failed")] {
            let pane = vm.shell();
            pane.enter(&format!("launch {harness} {arguments} '{prompt}'"));
            let session =
                vm.await_session(json!({"harness": harness, "terminal": {"tty": pane.tty}, "liveness": "dead"}));
            assert_eq!(session["state"], ending, "{session:#}");
            assert!(ending == "failed" || vm.states_of(&session["id"]).contains(&"working".to_owned()));
        }
    }
    let session = Subject::launch(&vm, &vm, "claude --allowedTools Bash");
    session.pane.enter(r#"CALL Bash {"command": "sleep 600", "run_in_background": true}"#);
    session.becomes(json!({"state": "ready", "background": 1}));
}
