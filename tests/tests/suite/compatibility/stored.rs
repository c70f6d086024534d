//! The homes that `scripts/store-homes` packed with earlier builds.

use std::{fs, path::Path};

use serde_json::{Value, json};
use sitrep_proto::credentials::Credentials;
use sitrep_tests::machine::{Machine, has};

use super::DIRECTORY;

fn unpack(archive: &Path, home: &str) -> Machine {
    let machine = Machine::local();
    let archive = archive.display();
    machine.run(&format!("tar -xzf '{archive}' --no-same-owner && mv {home} $SITREP_HOME"));
    machine
}

/// Everything that the earlier build listed is listed now.
fn lists_all(desk: &Machine, lists: &[(&str, &str)]) {
    for (file, command) in lists {
        let before = fs::read(desk.file(format!("home/app/{file}.json"))).unwrap();
        let (before, now) = (serde_json::from_slice::<Vec<Value>>(&before).unwrap(), desk.list(command));
        assert!(!before.is_empty(), "{file}");
        for item in before {
            assert!(now.iter().any(|it| has(it, &item)), "{command} lacks {item:#}, and has {now:#?}");
        }
    }
}

fn opens_whole(archive: &Path) {
    let lists = [("events", "history"), ("sessions", "ls --all"), ("hosts", "hosts")];
    let [desk, vm, revoked] = ["hub", "agent", "revoked"].map(|home| unpack(archive, home));
    let _hub = desk.start_hub("hub --listen 127.0.0.1:0");
    lists_all(&desk, &lists);
    lists_all(&desk, &[("logins", "web --list")]);
    assert_eq!(desk.json("away")["away"], true);
    let (address, site) = (desk.json("whoami")["hub"].clone(), desk.json("web --api-token")["url"].clone());
    desk.run(&format!("curl -qfsS --noproxy '*' -H \"Authorization: Bearer $(cat api-token)\" {site}/api/v1/hosts"));
    Machine::local().run(&format!("sitrep join {} --name late --hub {address}", desk.run("cat join-token")));

    // The hub's port is all that has changed.
    for member in [&vm, &revoked] {
        let mut credentials = Credentials::load(&member.file("sitrep/identity")).unwrap().unwrap();
        credentials.store_addresses(vec![address.as_str().unwrap().parse().unwrap()]).unwrap();
    }
    revoked.refuses("sitrep ls", &["revoked"]);
    let _agent = vm.start_agent("");
    desk.await_item("hosts", json!({"name": "vm-a", "status": "online", "labels": {"team": "ml"}}));
    desk.await_session(json!({"task": "Unsent", "state": "failed", "evidence": "exited with code 3"}));
    desk.await_session(json!({"task": "Living", "liveness": "dead"}));
    assert!(desk.list("history").iter().all(|event| event["kind"] != "gap"));
    let journal = || serde_json::from_str::<Value>(&vm.run("cat $SITREP_HOME/agent/actions.json")).unwrap();
    let earlier_order = journal()["orders"][0][0].as_str().unwrap().to_owned();
    desk.refuses("sitrep launch later --host vm-a --cwd /", &["not a harness"]);
    assert!(journal()["orders"][0][0] == earlier_order && journal()["orders"][1].is_array(), "{:#}", journal());
    assert_eq!(vm.run("printf 'robo> ' | sitrep classify --harness robo").split(' ').next(), Some("ready"));

    let spare = unpack(archive, "hub");
    spare.run("rm -r $SITREP_HOME/hub && sitrep restore hub.backup");
    let _restored = spare.start_hub("hub --listen 127.0.0.1:0");
    lists_all(&spare, &lists);
}

#[test]
fn the_homes_of_every_earlier_build_open_whole() {
    let files = fs::read_dir(DIRECTORY).unwrap().map(|entry| entry.unwrap().path());
    let archives: Vec<_> = files.filter(|path| path.to_string_lossy().ends_with(".tar.gz")).collect();
    assert!(!archives.is_empty());
    archives.iter().for_each(|archive| opens_whole(archive));
}
