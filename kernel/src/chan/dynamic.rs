//! A select whose cases are known only at run time. Go: `reflect.Select`.
#![deny(unsafe_code)]

use super::select::{self, Case, Operation, WaitLimit};
use super::{Receiver, RecvError, SendError, Sender};
use crate::time::Duration;
use alloc::boxed::Box;
use alloc::vec::Vec;

/// Like [`select!`](crate::select), built one case at a time. Each case has a function, and the
/// one of the chosen case makes the result.
///
/// ```
/// use burrow::chan::{self, Select};
///
/// let channels = [1; 3].map(chan::bounded);
/// channels[2].0.send("hello")?;
///
/// let mut select = Select::new();
/// for (index, (_, receiver)) in channels.iter().enumerate() {
///     select.recv(receiver, move |message| (index, message));
/// }
/// assert_eq!(select.wait(), (2, Ok("hello")));
/// ```
pub struct Select<'a, R>(Vec<Box<dyn Arm<R> + 'a>>);

trait Arm<R> {
    fn case(&mut self, number: usize) -> Case<'_>;
    fn finish(self: Box<Self>) -> R;
}

impl<'a, T, R, F: FnOnce(Operation<'a, T>) -> R> Arm<R> for (Operation<'a, T>, F) {
    fn case(&mut self, number: usize) -> Case<'_> {
        Case::new(number, &mut self.0)
    }

    fn finish(self: Box<Self>) -> R {
        self.1(self.0)
    }
}

impl<'a, R> Select<'a, R> {
    /// A select with no cases.
    pub fn new() -> Self {
        Self(Vec::new())
    }

    /// Adds a case that receives.
    pub fn recv<T>(
        &mut self,
        receiver: &'a Receiver<T>,
        then: impl FnOnce(Result<T, RecvError>) -> R + 'a,
    ) -> &mut Self {
        self.0.push(Box::new((Operation::recv(receiver), |operation: Operation<T>| {
            then(operation.received())
        })));
        self
    }

    /// Adds a case that sends `value`. If another case is chosen, `value` is dropped.
    pub fn send<T>(
        &mut self,
        sender: &'a Sender<T>,
        value: T,
        then: impl FnOnce(Result<(), SendError<T>>) -> R + 'a,
    ) -> &mut Self {
        self.0.push(Box::new((Operation::send(sender, value), |operation: Operation<T>| {
            then(operation.sent())
        })));
        self
    }

    /// Waits until a case is ready, and does it. No cases are left afterwards.
    pub fn wait(&mut self) -> R {
        self.run(WaitLimit::Endless).expect("only a case ends an endless wait")
    }

    /// Like [`wait`](Self::wait), but if no case is ready it returns `None` and keeps them all.
    pub fn try_wait(&mut self) -> Option<R> {
        self.run(WaitLimit::None)
    }

    /// Like [`try_wait`](Self::try_wait), after waiting for at most `timeout`.
    pub fn wait_timeout(&mut self, timeout: Duration) -> Option<R> {
        self.run(WaitLimit::lasting(timeout))
    }

    fn run(&mut self, limit: WaitLimit) -> Option<R> {
        let mut cases: Vec<_> =
            self.0.iter_mut().enumerate().map(|(number, arm)| arm.case(number)).collect();
        let number = select::select(&mut cases, limit)?;
        let chosen = self.0.swap_remove(number);
        self.0.clear();
        Some(chosen.finish())
    }
}

impl<R> Default for Select<'_, R> {
    fn default() -> Self {
        Self::new()
    }
}
