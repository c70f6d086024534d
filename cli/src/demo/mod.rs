//! The simulated VMs of `sitrep demo`. [`cast`] says who they are, [`actor`] plays a session, and [`vm`] tells the hub.

mod actor;
mod cast;
mod vm;

pub use self::{cast::HOSTS, vm::Vm};
