//! What is asked through one hub reaches a person or a VM through another.

use serde_json::json;
use sitrep_tests::{machine::Machine, postgres::Postgres};

use super::Desk;
use crate::{
    alerts::push::browser,
    mcp::{Server, decision},
};

#[test]
#[ignore = "needs scripts/test"]
fn a_decision_is_answered_through_a_hub_that_its_vm_is_not_on() {
    let (postgres, vm) = (Postgres::start(), Machine::local());
    let first = Desk::start(&postgres, "");
    vm.join(&first.machine, "--name vm");
    let _agent = vm.start_agent("");
    let (server, id) = Server::in_session(&vm);
    let second = Desk::start(&postgres, "");

    let asked = server.begin("get_user_decision", decision(json!({"type": "choice", "options": ["Ship", "Hold"]})));
    second.machine.await_session(json!({"id": id, "state": "waiting", "prompt": {"text": "Ship it?"}}));
    second.machine.run(&format!("sitrep answer {id} 2"));
    assert_eq!(server.result(asked), json!({"decision": "Hold", "timedOut": false}));
    assert_eq!(second.machine.list("hosts")[0]["hub"], first.id);
}

#[test]
#[ignore = "needs scripts/test"]
fn a_browser_that_subscribed_at_one_hub_gets_one_push_from_whichever_sends() {
    let (postgres, vm) = (Postgres::start(), Machine::local());
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let start = || {
        let machine = Desk::machine(&postgres, "[alerts]\nsettle = '100ms'\ngather = '1s'\nallow_private_push = true");
        machine.write("ca.pem", &identity.cert.pem());
        machine.write("key.pem", &identity.signing_key.serialize_pem());
        let trust = format!("SSL_CERT_FILE={}", machine.file("ca.pem").display());
        Desk::with(machine, &trust)
    };
    let [first, second] = [start(), start()];
    let (phone, _) = browser(&second.machine, 201);
    vm.join(&first.machine, "--name vm");
    let _agent = vm.start_agent("");

    let fail_and_be_told = |task: &str| {
        vm.attempt(&format!("sitrep run --task {task} -- false"));
        let id = second.machine.await_session(json!({"task": task, "state": "failed"}))["id"].clone();
        second.machine.await_item("history", json!({"kind": "alert", "session": id}));
    };
    fail_and_be_told("one");
    first.hub.signal("KILL");
    fail_and_be_told("two");
    // The first line is the subscription. The service prints only what the browser's key verifies.
    assert_eq!(phone.json_lines().len(), 3, "{:#?}", phone.json_lines());
}
