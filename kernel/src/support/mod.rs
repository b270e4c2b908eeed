//! Small tools that know nothing of the kernel. Every layer may use them.

pub mod atomic;
pub mod fifo;
pub mod io_error;
pub mod list;
pub mod reference;
