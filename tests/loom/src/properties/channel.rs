use super::for_seeds;
use crate::chan::{self, Select, TryRecvError, TrySendError};
use std::collections::VecDeque;
use std::rc::Rc;

/// Each value holds a reference to one token, so the token's count says how many exist.
#[test]
fn a_channel_matches_a_deque() {
    for_seeds(1000, || {
        let (capacity, token) = (fastrand::usize(..6), Rc::new(()));
        let (tx, rx) = chan::bounded(capacity);
        let (mut senders, mut receivers) = (vec![tx], vec![rx]);
        let (mut buffer, mut closed) = (VecDeque::new(), false);
        for number in 0..200 {
            let by_select = fastrand::bool();
            match (fastrand::u8(..100), senders.last(), receivers.last()) {
                (0..45, Some(tx), rx) => {
                    let value = (number, token.clone());
                    let outcome = if by_select {
                        Select::new().send(tx, value, |sent| sent.is_ok()).try_wait()
                    } else {
                        match tx.try_send(value) {
                            Err(TrySendError::Full(_)) => None,
                            sent => Some(sent.is_ok()),
                        }
                    };
                    let is_open = !closed && rx.is_some();
                    assert_eq!(outcome, (!is_open || buffer.len() < capacity).then_some(is_open));
                    buffer.extend((outcome == Some(true)).then_some(number));
                }
                (45..85, _, Some(rx)) => {
                    let outcome = if by_select {
                        Select::new().recv(rx, Result::ok).try_wait()
                    } else {
                        Some(rx.try_recv())
                            .filter(|got| !matches!(got, Err(TryRecvError::Empty)))
                            .map(Result::ok)
                    };
                    let expected = (closed || !buffer.is_empty()).then(|| buffer.pop_front());
                    assert_eq!(outcome.map(|got| got.map(|(number, _)| number)), expected);
                }
                (85..89, Some(tx), _) => senders.push(tx.clone()),
                (89..93, _, Some(rx)) => receivers.push(rx.clone()),
                (93..96, ..) => drop(senders.pop()),
                (96..99, ..) => drop(receivers.pop()),
                (99, Some(tx), _) if !std::mem::replace(&mut closed, true) => tx.close(),
                _ => {}
            }
            closed |= senders.is_empty();
            match receivers.last() {
                Some(rx) => assert_eq!(rx.len(), buffer.len()),
                None => buffer.clear(),
            }
            assert_eq!(Rc::strong_count(&token) - 1, buffer.len());
        }
    });
}
