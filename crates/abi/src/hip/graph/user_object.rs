//! Things of the program's that graphs keep alive.

use super::with_graphs;
use crate::handles::Handle;
use crate::hip::error::{Error, Status};
use crate::hip::operation::HostCall;
use crate::hip::require;
use crate::pointers::Out;
use parking_lot::Mutex;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::c_uint;
use std::mem::ManuallyDrop;

/// Each with its destructor, and the references that the program holds and that graphs do.
static OBJECTS: Mutex<BTreeMap<Handle, (HostCall, [u64; 2])>> = Mutex::new(BTreeMap::new());
const PROGRAM: usize = 0;
const GRAPHS: usize = 1;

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
        let _ = change(self.object, GRAPHS, self.count as i64);
        Self { ..*self }
    }
}

impl Drop for Reference {
    fn drop(&mut self) {
        let _ = change(self.object, GRAPHS, -(self.count as i64));
    }
}

fn change(object: Handle, holder: usize, by: i64) -> Status {
    let mut objects = OBJECTS.lock();
    let (destructor, counts) = objects.get_mut(&object).ok_or(Error::InvalidValue)?;
    counts[holder] = counts[holder].checked_add_signed(by).ok_or(Error::InvalidValue)?;
    if *counts == [0; 2] {
        RELEASED.with_borrow_mut(|released| released.push(*destructor));
        objects.remove(&object);
    }
    Ok(())
}

pub(super) fn destroy_released() {
    while let Some(HostCall { function, data }) = RELEASED.with_borrow_mut(|released| released.pop()) {
        function.inspect(|function| function(data));
    }
}

fn counted(count: c_uint) -> Result<i64, Error> {
    require((1..=i32::MAX as c_uint).contains(&count)).map(|()| count.into())
}

export!(
    fn hipUserObjectCreate(
        object: Out<Handle>,
        data: usize,
        function: Option<extern "C" fn(usize)>,
        count: c_uint,
        flags: c_uint,
    ) -> Status {
        const NO_DESTRUCTOR_SYNC: c_uint = 1;
        require(function.is_some() && flags == NO_DESTRUCTOR_SYNC)?;
        let (handle, count) = (Handle::unique(), counted(count)?);
        object.set(handle)?;
        OBJECTS.lock().insert(handle, (HostCall { function, data }, [count as u64, 0]));
        Ok(())
    }

    fn hipUserObjectRetain(object: Handle, count: c_uint) -> Status {
        change(object, PROGRAM, counted(count)?)
    }

    fn hipUserObjectRelease(object: Handle, count: c_uint) -> Status {
        change(object, PROGRAM, -counted(count)?).map(|()| destroy_released())
    }

    fn hipGraphRetainUserObject(graph: Handle, object: Handle, count: c_uint, flags: c_uint) -> Status {
        const MOVE: c_uint = 1;
        let count = counted(count)?;
        require(flags <= MOVE)?;
        with_graphs(|all| {
            let graph = all.graph(graph)?;
            change(object, GRAPHS, count)?;
            let reference = Reference { object, count: count as u64 };
            (flags == MOVE).then(|| change(object, PROGRAM, -count)).transpose()?;
            graph.references.push(reference);
            Ok(())
        })
    }

    fn hipGraphReleaseUserObject(graph: Handle, object: Handle, count: c_uint) -> Status {
        let mut left = counted(count)? as u64;
        with_graphs(|all| {
            let references = &mut all.graph(graph)?.references;
            require(references.iter().any(|reference| reference.object == object))?;
            for reference in references.iter_mut().filter(|reference| reference.object == object) {
                let count = left.min(reference.count);
                (left, reference.count) = (left - count, reference.count - count);
                drop(Reference { object, count });
            }
            references.retain(|reference| reference.count > 0);
            Ok(())
        })
    }
);
