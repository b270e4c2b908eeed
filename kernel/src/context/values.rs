//! The values that a context carries: a list that shares its tail with the parent's.

use alloc::boxed::Box;
use alloc::sync::Arc;
use core::any::Any;

#[derive(Clone)]
pub struct Values(Option<Arc<Entry>>);

struct Entry {
    value: Box<dyn Any + Send + Sync>,
    older: Values,
}

impl Values {
    pub const NONE: Self = Self(None);

    pub fn with(&self, value: impl Any + Send + Sync) -> Self {
        Self(Some(Arc::new(Entry { value: Box::new(value), older: self.clone() })))
    }

    /// The newest of type `T`.
    pub fn find<T: Any>(&self) -> Option<&T> {
        let mut entries = core::iter::successors(self.0.as_ref(), |entry| entry.older.0.as_ref());
        entries.find_map(|entry| entry.value.downcast_ref())
    }
}

impl Drop for Entry {
    /// Not by recursion: a list can be longer than a stack is deep.
    fn drop(&mut self) {
        while let Some(mut older) = self.older.0.take().and_then(Arc::into_inner) {
            self.older.0 = older.older.0.take();
        }
    }
}
