//! After `sitrep setup`, real harnesses call the reporting tools. A permission prompt would hold each test up.

use serde_json::{Value, json};
use sitrep_tests::{
    lab::{Lab, Vm},
    machine::Running,
    wait,
};

use super::Subject;
use crate::mcp::{Server, registration, report};

fn set_up(vm: &Vm, harness: &str) {
    vm.run(&format!("RIG_SEED_ONLY=1 unshare --net launch {harness} && sitrep setup --harness {harness}"));
}

/// A harness leaves out a tool whose schema it does not accept.
fn assert_every_tool_is_offered(vm: &Vm) {
    let server = Server::start(vm, "sitrep mcp").initialized();
    let offered = vm.run("jq -c .tools /srv/model.log");
    for tool in server.tools() {
        assert!(offered.contains(&format!("{tool}\"")), "{tool}: {offered}");
    }
}

fn ask_for(session: &Subject, tool: &str, input: Value) {
    // The first words must fit on one line of the input box, where `enter` looks for them.
    session.pane.enter(&format!("Please, when you have a moment: CALL {tool} {input}"));
}

/// Has the model call a tool, and waits until the turn is over by the harness's own account.
#[track_caller]
fn call(vm: &Vm, session: &Subject, tool: &str, input: Value) {
    let results = || vm.attempt(r#"grep -c '"input": null' /srv/model.log"#).stdout;
    let before = results();
    ask_for(session, tool, input);
    wait::until("the tool's result to reach the model", results, |now| *now != before && !now.is_empty());
    let sources = || vm.json(&format!("explain {}", session.id))["sources"].as_array().unwrap().clone();
    let says =
        |sources: &[Value], state: &str| sources.iter().any(|it| it["source"] != "report" && it["state"] == state);
    wait::until("the end of the turn", sources, |sources| says(sources, "ready") && !says(sources, "working"));
    session.pane.await_still();
}

/// Two sessions in one directory each report. `prefix` is what the harness puts before a tool's name.
fn each_report_lands_on_its_own_session(vm: &Vm, first: &Subject, second: &Subject, prefix: &str) {
    let (reporting, registering) =
        (format!("{prefix}report_session_status"), format!("{prefix}register_agent_session"));
    call(vm, second, &reporting, report(json!({"state": "failed", "summary": "Second", "task": "Port"})));
    call(vm, first, &reporting, report(json!({"state": "waiting", "summary": "First", "task": null})));
    second.becomes(json!({"state": "failed", "liveness": "alive", "summary": "Second", "task": "Port"}));
    first.becomes(json!({"state": "waiting", "reason": "reported", "summary": "First", "task": null}));

    assert_every_tool_is_offered(vm);

    call(vm, first, &registering, registration("codex resume --last"));
    let registered = first.becomes(json!({"state": "ready"}));
    let conversation = registered["conversation_id"].as_str().unwrap();
    assert!(registered["resume_command"].as_str().unwrap().ends_with(conversation), "{registered}");
}

/// `cleared` is the session in the first one's pane, once it has a new conversation.
fn and_after_clearing(vm: &Vm, cleared: &Subject, second: &Subject, prefix: &str) {
    cleared.pane.await_still();
    let words = report(json!({"state": "waiting", "summary": "Afresh"}));
    call(vm, cleared, &format!("{prefix}report_session_status"), words);
    cleared.becomes(json!({"state": "waiting", "summary": "Afresh"}));
    second.becomes(json!({"state": "failed", "summary": "Second"}));
}

fn with_the_agent_gone_the_turn_goes_on(vm: &Vm, up: Running, session: &Subject, prefix: &str) {
    up.stop("KILL");
    ask_for(session, &format!("{prefix}report_session_status"), report(json!({})));
    let told = || vm.attempt("grep agent_unreachable /srv/model.log").stdout;
    let told = wait::until("the refusal to reach the model", told, |told| !told.is_empty());
    assert!(!told.contains(r#"is_error\": true"#), "{told}");
}

fn in_one_process(harness: &str, clear: &str) {
    let lab = Lab::default();
    let vm = lab.vm("vm-a");
    let up = vm.start_hub("up");
    set_up(&vm, harness);
    let first = Subject::launch(&vm, &vm, harness);
    // Claude Code otherwise shows its model only the tools that it has searched for.
    let pane = vm.shell();
    pane.enter("export RIG_ENV=ENABLE_TOOL_SEARCH=false");
    pane.launch(harness);
    let second = Subject::find(&vm, &vm, pane, harness);
    each_report_lands_on_its_own_session(&vm, &first, &second, "mcp__sitrep__");
    let conversation = || vm.json(&format!("show {}", first.id))["conversation_id"].clone();
    let before = conversation();
    first.pane.enter(clear);
    wait::until("a new conversation", conversation, |now| *now != before);
    and_after_clearing(&vm, &first, &second, "mcp__sitrep__");
    with_the_agent_gone_the_turn_goes_on(&vm, up, &second, "mcp__sitrep__");
}

#[test]
#[ignore = "needs scripts/test"]
fn claude_reports() {
    in_one_process("claude", "/clear");
}

#[test]
#[ignore = "needs scripts/test"]
fn pi_reports() {
    in_one_process("pi", "/new");
}

#[test]
#[ignore = "needs scripts/test"]
fn codex_reports_from_under_its_daemon() {
    let lab = Lab::default();
    let vm = lab.vm("vm-a");
    let up = vm.start_hub("up");
    set_up(&vm, "codex");
    let pane = vm.shell();
    pane.enter("launch codex");
    pane.await_text("Hooks need review");
    vm.await_session(json!({"state": "waiting"}));
    pane.press("2 Enter");
    let mut first = Subject::find(&vm, &vm, pane, "codex");
    let second = Subject::launch(&vm, &vm, "codex");
    each_report_lands_on_its_own_session(&vm, &first, &second, "mcp__sitrep.");
    assert_eq!(first.becomes(json!({}))["pid"], second.becomes(json!({}))["pid"]);

    first.pane.enter("/clear");
    let old = first.becomes(json!({"terminal": null}));
    first.id = vm.await_session(json!({"state": "ready", "terminal": first.pane.place()}))["id"].clone();
    and_after_clearing(&vm, &first, &second, "mcp__sitrep.");
    vm.await_session(json!({"id": old["id"], "summary": null}));
    with_the_agent_gone_the_turn_goes_on(&vm, up, &second, "mcp__sitrep.");
}
