//! `sitrep hook`, called as a harness would.

use serde_json::json;
use sitrep_tests::machine::Machine;

use crate::commands::up;

#[test]
fn a_hook_never_leaks_into_its_harness() {
    let (with_agent, stopped) = up("");
    stopped.signal("STOP");
    let broken = Machine::local();
    broken.write("sitrep/config.toml", "not toml");
    for machine in [&with_agent, &broken] {
        for script in [
            r#"echo '{"hook_event_name": "Stop"}' | sitrep hook claude"#,
            r#"echo '{"hook_event_name": "Stop"}' | env -i HOME=/nonexistent "$(command -v sitrep)" hook claude"#,
            "sitrep hook",
            "sitrep hook --bogus claude",
            "sitrep hook claude <&-",
            "head -c 999 /dev/urandom | sitrep hook claude",
            "head -c 50000000 /dev/zero | sitrep hook claude",
            "rm -f never; mkfifo never; sitrep hook claude <>never",
        ] {
            let outcome = machine.attempt(script);
            assert_eq!((outcome.code, &*outcome.stdout, &*outcome.stderr), (0, "", ""), "{script}");
        }
    }
}

#[test]
fn one_rules_file_adds_a_harness_and_its_hooks_reach_only_it() {
    let desk = Machine::local();
    desk.write("sitrep/rules/mine.toml", "resume = 'mine --open {id}'\n[process]\nprograms = ['mine']\n");
    let _up = desk.start_hub("up --listen 127.0.0.1:0");
    // `timeout` makes a program that is no shell and has children. The inner one is a second session.
    desk.write(
        "home/app/outer",
        r#"echo '{"state": "waiting", "reason": "question", "session_id": "c1", "prompt": "Outer"}' | sitrep hook mine
           ./mine 60 sh inner
           exec sleep 60"#,
    );
    desk.write("home/app/inner", r#"echo '{"state": "ready", "session_id": "c1"}' | sitrep hook mine; read -r _ <go"#);
    desk.run("cp \"$(command -v timeout)\" mine; mkfifo go");
    let outer = desk.start("./mine 60 sh outer");
    let parent = desk.await_session(
        json!({"harness": "mine", "state": "waiting", "task": "Outer", "resume_command": "mine --open c1"}),
    );
    desk.await_session(json!({"parent": parent["id"], "state": "ready"}));
    desk.run("echo >go");
    desk.await_session(json!({"parent": parent["id"], "state": "ended"}));
    assert_eq!(desk.states_of(&parent["id"]), ["waiting"]);
    outer.stop("TERM");
}
