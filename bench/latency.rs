//! How long news takes to get from one VM to `sitrep watch` on another.

#![allow(clippy::unwrap_used)]

use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use serde_json::json;
use sitrep_tests::{lab::Lab, machine::Machine};

const KILLS_OF_EACH: usize = 5;

/// Runs a script, and returns the moment just before it, as read in the same shell.
fn timed(machine: &Machine, script: &str) -> Instant {
    let output = machine.run(&format!("date +%s%N; {script}"));
    let began = UNIX_EPOCH + Duration::from_nanos(output.lines().next().unwrap().parse().unwrap());
    Instant::now() - SystemTime::now().duration_since(began).unwrap()
}

fn print(what: &str, target: &str, mut samples: Vec<Duration>) {
    samples.sort();
    let [median, worst] = [samples[samples.len() / 2], samples[samples.len() - 1]].map(|it| it.as_secs_f64() * 1000.0);
    println!("{what:44} median {median:8.1} ms  worst {worst:8.1} ms  of {:3}  (target {target})", samples.len());
}

fn main() {
    let lab = Lab::default();
    let (desk, vm) = (lab.vm("desk"), lab.vm("vm-a"));
    let _hub = desk.start_hub("hub");
    vm.join(&desk, "");
    let _agent = vm.start_agent("");
    let watch = desk.start("sitrep watch --json");

    for command in ["claude", "codex --no-daemon", "pi", "codex"] {
        let kill = |_| {
            let pane = vm.harness(command);
            desk.await_session(json!({"terminal": pane.place(), "state": "ready"}));
            pane.enter("SLOW 600");
            pane.await_text("step1");
            let session = desk.await_session(json!({"terminal": pane.place(), "state": "working"}));
            let killed = timed(&vm, &format!("kill -9 {}", session["pid"]));
            let seen =
                watch.await_line(json!({"session": {"id": session["id"], "state": "failed", "liveness": "dead"}}));
            pane.tmux("kill-session", "");
            seen - killed
        };
        print(&format!("kill -9 to watcher, {command}"), "100 ms", (0..KILLS_OF_EACH).map(kill).collect());
    }

    let session = desk.await_session(json!({"terminal": vm.harness("claude").place(), "state": "ready"}));
    vm.cut_link();
    let cut = Instant::now();
    let seen = watch.await_line(json!({"session": {"id": session["id"], "reason": "host_lost"}}));
    print("cut link to unknown", "about 15 s", vec![seen - cut]);
}
