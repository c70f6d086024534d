//! How sessions end.

use serde_json::json;
use sitrep_tests::lab::Lab;

use super::Subject;

fn every_ending(agent_prefix: &str, command: &str, quit: &str) {
    let lab = Lab::default();
    let vm = lab.vm("vm-a");
    let up = vm.start(&format!("{agent_prefix} sitrep up"));
    up.await_message("connected to the hub");
    let watch = vm.start("sitrep watch --json");

    let killed = Subject::launch(&vm, &vm, command);
    vm.run(&format!("kill -9 {}", killed.set_working()["pid"]));
    watch.await_line(json!({"session": {"id": killed.id, "state": "failed", "liveness": "dead", "reason": "crashed", "attention": true}}));

    let quitter = Subject::launch(&vm, &vm, command);
    quitter.pane.enter(quit);
    quitter.becomes(json!({"state": "ended", "liveness": "dead", "attention": false}));
    // The same pane, and another session.
    quitter.pane.launch(command);
    let next = vm.await_session(json!({"terminal": quitter.pane.place(), "state": "ready"}));
    assert_ne!(next["id"], quitter.id);
    quitter.pane.tmux("kill-session", "");
    vm.await_session(json!({"id": next["id"], "state": "ended"}));

    let cut_off = Subject::launch(&vm, &vm, command);
    cut_off.set_working();
    vm.run(&format!("kill -9 {}", cut_off.pane.tmux("display-message", "-p '#{pid}'")));
    cut_off.becomes(json!({"state": "failed", "liveness": "dead"}));
    assert_eq!(vm.list("ls").len(), 4, "{}", vm.run("sitrep ls"));
    assert_eq!(vm.list("hosts")[0]["degraded"], json!([]));
}

#[test]
#[ignore = "needs scripts/test"]
fn claude() {
    every_ending("", "claude", "/exit");
}

#[test]
#[ignore = "needs scripts/test"]
fn codex_without_its_daemon() {
    every_ending("", "codex --no-daemon", "/quit");
}

#[test]
#[ignore = "needs scripts/test"]
fn pi() {
    every_ending("", "pi", "/quit");
}

#[test]
#[ignore = "needs scripts/test"]
fn claude_on_a_kernel_that_gives_no_exit_status() {
    every_ending("old-kernel", "claude", "/exit");
}

#[test]
#[ignore = "needs scripts/test"]
fn a_model_error_is_failed_and_stalled_until_a_turn_succeeds() {
    let lab = Lab::default();
    let vm = lab.vm("vm-a");
    let _up = vm.start_hub("up");
    for command in ["claude", "codex --no-daemon", "codex", "pi"] {
        let session = Subject::launch(&vm, &vm, command);
        session.pane.enter("ERR400");
        let failed = session.becomes(json!({"state": "failed", "liveness": "stalled", "reason": "model_error"}));
        assert!(failed["evidence"].as_str().unwrap().contains("mock: bad request"), "{failed:#}");
        session.pane.enter(r#"SAY The log has:\n\nError: 400 {"type":"error"}"#);
        session.becomes(json!({"state": "ready", "liveness": "alive"}));
        session.set_working();
        session.pane.press("Escape");
        session.becomes(json!({"state": "ready", "reason": "interrupted", "attention": false}));
        assert_eq!(session.states().iter().filter(|state| *state == "failed").count(), 1);
    }
}
