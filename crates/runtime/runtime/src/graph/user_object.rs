//! Things of the program's that graphs keep alive.

use super::Graphs;
use crate::error::require;
use crate::work::HostCall;
use crate::{Error, Handle, Result};
use parking_lot::Mutex;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::mem::ManuallyDrop;

struct UserObject {
    destructor: HostCall,
    /// How many references each [`Holder`] has.
    counts: [u64; 2],
}

#[derive(Clone, Copy)]
enum Holder {
    Program,
    Graphs,
}

static OBJECTS: Mutex<BTreeMap<Handle, UserObject>> = Mutex::new(BTreeMap::new());

thread_local! {
    /// The destructors that must run once this thread holds no lock.
    static RELEASED: RefCell<ManuallyDrop<Vec<HostCall>>> = const { RefCell::new(ManuallyDrop::new(Vec::new())) };
}

/// Some references that a graph holds.
pub(super) struct Reference {
    object: Handle,
    count: u64,
}

impl Clone for Reference {
    fn clone(&self) -> Self {
        let _ = change(self.object, Holder::Graphs, self.count as i64);
        Self { ..*self }
    }
}

impl Drop for Reference {
    fn drop(&mut self) {
        let _ = change(self.object, Holder::Graphs, -(self.count as i64));
    }
}

fn change(handle: Handle, holder: Holder, by: i64) -> Result {
    let mut objects = OBJECTS.lock();
    let object = objects.get_mut(&handle).ok_or(Error::InvalidValue)?;
    let count = &mut object.counts[holder as usize];
    *count = count.checked_add_signed(by).ok_or(Error::InvalidValue)?;
    if object.counts == [0; 2] {
        RELEASED.with_borrow_mut(|released| released.push(object.destructor));
        objects.remove(&handle);
    }
    Ok(())
}

pub(super) fn destroy_released() {
    while let Some(destructor) = RELEASED.with_borrow_mut(|released| released.pop()) {
        destructor.call();
    }
}

/// The program holds `count` references to it.
pub fn create(destructor: HostCall, count: u32) -> Handle {
    let handle = Handle::unique();
    OBJECTS.lock().insert(handle, UserObject { destructor, counts: [count.into(), 0] });
    handle
}

pub fn retain(object: Handle, count: u32) -> Result {
    change(object, Holder::Program, count.into())
}

pub fn release(object: Handle, count: u32) -> Result {
    change(object, Holder::Program, -i64::from(count))?;
    destroy_released();
    Ok(())
}

impl Graphs {
    /// With `takes_over`, the graph gets the references from the program.
    pub fn retain_object(&mut self, graph: Handle, object: Handle, count: u32, takes_over: bool) -> Result {
        let graph = self.graph(graph)?;
        change(object, Holder::Graphs, count.into())?;
        let reference = Reference { object, count: count.into() };
        if takes_over {
            change(object, Holder::Program, -i64::from(count))?;
        }
        graph.references.push(reference);
        Ok(())
    }

    pub fn release_object(&mut self, graph: Handle, object: Handle, count: u32) -> Result {
        let references = &mut self.graph(graph)?.references;
        require(references.iter().any(|reference| reference.object == object))?;
        let mut left = u64::from(count);
        for reference in references.iter_mut().filter(|reference| reference.object == object) {
            let count = left.min(reference.count);
            left -= count;
            reference.count -= count;
            drop(Reference { object, count });
        }
        references.retain(|reference| reference.count > 0);
        Ok(())
    }
}
