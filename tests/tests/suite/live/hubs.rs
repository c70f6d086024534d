//! A real harness on a VM that is connected to one hub, and its operator on another.

use serde_json::json;
use sitrep_tests::{lab::Lab, postgres::Postgres, wait};

use super::Subject;

#[test]
#[ignore = "needs scripts/test"]
fn an_operator_on_one_hub_answers_a_prompt_on_a_vm_of_another() {
    let (postgres, lab) = (Postgres::start(), Lab::default());
    let (east, west, vm) = (lab.vm("east"), lab.vm("west"), lab.vm("vm-a"));
    let _east = east.start_hub(&format!("hub --store '{}'", postgres.url_in(&east)));
    vm.join(&east, "");
    let _agent = vm.start_agent("--allow-control");
    let hub_of_vm = || west.await_item("hosts", json!({"status": "online"}))["hub"].as_str().unwrap().to_owned();
    east.await_item("hosts", json!({"status": "online"}));
    let _west = west.start_hub(&format!("hub --store '{}'", postgres.url_in(&west)));
    assert!(hub_of_vm().starts_with("east-"));

    let session = Subject::launch(&west, &vm, "claude");
    let id = &session.id;
    let asked = west.json(&format!("send {id} --wait 'TOOL echo ran >>allowed'"))["session"]["prompt"].clone();
    assert_eq!(asked["kind"], "permission");
    assert!(west.run(&format!("sitrep peek {id}")).contains("echo ran"));
    assert_ne!(west.json(&format!("answer {id} allow"))["session"]["state"], "waiting");
    session.becomes(json!({"state": "ready", "prompt": null}));
    assert_eq!(vm.run("cat allowed"), "ran");
    assert!(hub_of_vm().starts_with("east-"));
    assert_eq!(postgres.sql("SELECT count(*) FROM sitrep_mail"), "0");

    // Its packets vanish, as when a machine dies, so nothing tells the agent to go.
    east.cut_link();
    wait::until("a move", hub_of_vm, |hub| hub.starts_with("west-"));
    assert_eq!(west.json(&format!("show {id}"))["liveness"], "alive");
    assert!(west.list("history").iter().all(|event| event["kind"] != "host_lost"));
}
