//! Room in a wave or a workgroup for what an engine keeps there, in types that only the engine knows.

use std::any::Any;

/// At most one value of each type. There are so few that a search is the quickest way to them.
#[derive(Default)]
pub struct Attachments(Vec<Box<dyn Any + Send>>);

impl Attachments {
    #[inline]
    pub fn get<T: Any>(&self) -> Option<&T> {
        self.0.iter().find_map(|value| value.downcast_ref())
    }

    #[inline]
    pub fn get_or_default<T: Any + Default + Send>(&mut self) -> &mut T {
        let at = self.0.iter().position(|value| value.is::<T>()).unwrap_or_else(|| {
            self.0.push(Box::<T>::default());
            self.0.len() - 1
        });
        self.0[at].downcast_mut().expect("it was found by its type")
    }

    pub(crate) fn clear(&mut self) {
        self.0.clear();
    }
}
