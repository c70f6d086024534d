//! The agent's memory and CPU with 30 quiet sessions: ten each of real Claude Code, Codex and Pi, after a turn.

use std::{thread, time::Duration};

use serde_json::json;
use sitrep_tests::{lab::Lab, machine::Machine};

const SESSIONS_OF_EACH: usize = 10;
const WARM_UP: Duration = Duration::from_secs(20);
const LOOKS: u32 = 6;
const WINDOW: Duration = Duration::from_secs(120);

/// The seconds of CPU that a process has used itself, and those of the children that it has waited for.
fn cpu_seconds(machine: &Machine, pid: &str) -> [f64; 2] {
    let ticks_per_second: f64 = machine.run("getconf CLK_TCK").parse().unwrap();
    let stat = machine.run(&format!("cat /proc/{pid}/stat"));
    let ticks: Vec<f64> =
        stat.rsplit(") ").next().unwrap().split(' ').skip(11).take(4).map(|it| it.parse().unwrap()).collect();
    [(ticks[0] + ticks[1]) / ticks_per_second, (ticks[2] + ticks[3]) / ticks_per_second]
}

fn mebibytes(machine: &Machine, pid: &str, field: &str) -> f64 {
    let line = machine.run(&format!("grep ^{field}: /proc/{pid}/status"));
    line.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap() / 1024.0
}

pub fn run() {
    let lab = Lab::default();
    let (desk, vm) = (lab.vm("desk"), lab.vm("vm-a"));
    let _hub = desk.start_hub("hub");
    vm.join(&desk, "");
    let running = vm.start_agent("");
    for harness in ["claude", "codex", "pi"].repeat(SESSIONS_OF_EACH) {
        let pane = vm.harness(harness);
        desk.await_session(json!({"terminal": pane.place(), "state": "ready"}));
        pane.enter("SLOW 1");
        desk.await_session(json!({"terminal": pane.place(), "state": "ready", "attention": true}));
    }
    thread::sleep(WARM_UP);

    let (agent, tmux) = (running.pid.to_string(), vm.run("tmux display-message -p '#{pid}'"));
    let sample = || {
        let ([own, children], [server, _]) = (cpu_seconds(&vm, &agent), cpu_seconds(&vm, &tmux));
        [own, children, server]
    };
    let before = sample();
    // The agent sheds pages now and then, so one look could flatter it.
    let looks = (0..LOOKS).map(|_| {
        thread::sleep(WINDOW / LOOKS);
        mebibytes(&vm, &agent, "VmRSS")
    });
    let resident = looks.fold(0.0, f64::max);
    let after = sample();
    let [own, children, server] = [0, 1, 2].map(|index| (after[index] - before[index]) / WINDOW.as_secs_f64() * 100.0);

    let ready = desk.list("ls --state ready").len();
    assert_eq!(ready, 3 * SESSIONS_OF_EACH, "{}", desk.run("sitrep ls"));
    let [anonymous, peak] = ["RssAnon", "VmHWM"].map(|field| mebibytes(&vm, &agent, field));
    println!("The agent with {ready} quiet sessions, over {} s", WINDOW.as_secs());
    println!("  resident   {resident:.1} MiB (target 10): {anonymous:.1} anonymous, {peak:.1} at its peak");
    println!(
        "  CPU        {:.3}% of a core (target 0.1): {own:.3} its own, {children:.3} its children's",
        own + children
    );
    println!("  tmux       {server:.3}% of a core, for all causes");
}
