//! What a process has used, from procfs.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

pub struct Process(PathBuf);

impl Process {
    pub fn local(pid: u32) -> Self {
        Self(Path::new("/proc").join(pid.to_string()))
    }

    fn read(&self, file: &str) -> String {
        let path = self.0.join(file);
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()))
    }

    /// For a child that has not been waited for. Its last thread has gone, and so its files are closed.
    pub fn has_exited(&self) -> bool {
        let status = self.read("status");
        status.contains("State:\tZ") && status.contains("Threads:\t1\n")
    }

    /// The sum of two neighbouring fields of `stat`, counted from the one after the program's name.
    fn ticks(&self, first: usize) -> Duration {
        let stat = self.read("stat");
        let fields = stat.rsplit(") ").next().unwrap().split(' ').skip(first).take(2);
        let ticks: f64 = fields.map(|field| field.parse::<f64>().unwrap()).sum();
        Duration::from_secs_f64(ticks / rustix::param::clock_ticks_per_second() as f64)
    }

    /// Of all its threads, past and present, in steps of a tick.
    pub fn cpu(&self) -> Duration {
        self.ticks(11)
    }

    /// A field of `status`, such as VmRSS.
    pub fn mebibytes(&self, field: &str) -> f64 {
        let status = self.read("status");
        let value = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':')).unwrap();
        value.split_whitespace().next().unwrap().parse::<f64>().unwrap() / 1024.0
    }
}

pub fn percent_of_a_core(cpu: Duration, over: Duration) -> f64 {
    cpu.as_secs_f64() / over.as_secs_f64() * 100.0
}
