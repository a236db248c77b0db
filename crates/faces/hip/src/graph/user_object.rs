//! Things of the program's that graphs keep alive.

use crate::error::{Error, Face, Status, require};
use crate::stream::{HostFunction, host_call};
use rukh_ffi::{Out, export};
use rukh_runtime::Handle;
use rukh_runtime::graph::{user_object, with_graphs};
use std::ffi::c_uint;

fn checked(count: c_uint) -> Result<u32, Error> {
    require((1..=i32::MAX as c_uint).contains(&count)).map(|()| count)
}

export!(
    fn hipUserObjectCreate(
        object: Out<Handle>,
        data: usize,
        function: HostFunction,
        count: c_uint,
        flags: c_uint,
    ) -> Status {
        const NO_DESTRUCTOR_SYNC: c_uint = 1;
        require(!object.is_null() && flags == NO_DESTRUCTOR_SYNC)?;
        Ok(object.set(user_object::create(host_call(function, data)?, checked(count)?))?)
    }

    fn hipUserObjectRetain(object: Handle, count: c_uint) -> Status {
        Ok(user_object::retain(object, checked(count)?)?)
    }

    fn hipUserObjectRelease(object: Handle, count: c_uint) -> Status {
        Ok(user_object::release(object, checked(count)?)?)
    }

    fn hipGraphRetainUserObject(graph: Handle, object: Handle, count: c_uint, flags: c_uint) -> Status {
        const MOVE: c_uint = 1;
        let count = checked(count)?;
        require(flags <= MOVE)?;
        Ok(with_graphs(|all| all.retain_object(graph, object, count, flags == MOVE))?)
    }

    fn hipGraphReleaseUserObject(graph: Handle, object: Handle, count: c_uint) -> Status {
        let count = checked(count)?;
        Ok(with_graphs(|all| all.release_object(graph, object, count))?)
    }
);
