//! Graphs that are ready to launch.

use crate::error::{Error, Face, Status, require};
use rukh_ffi::{Out, export};
use rukh_runtime::graph::executable::{self, Difference, Options};
use rukh_runtime::{Handle, stream};
use std::ffi::{c_char, c_int, c_uint};

const AUTO_FREE: u64 = 1;
const ALL_FLAGS: u64 = 15;

/// `hipGraphExecUpdateResult`.
#[derive(Clone, Copy)]
#[repr(C)]
enum Update {
    Done = 0,
    Failed = 1,
    TopologyChanged = 2,
    KindChanged = 3,
    ParametersChanged = 5,
    UnsupportedFunctionChange = 7,
}

impl From<Difference> for Update {
    fn from(difference: Difference) -> Self {
        match difference {
            Difference::Topology => Self::TopologyChanged,
            Difference::Kind => Self::KindChanged,
            Difference::Parameters => Self::ParametersChanged,
            Difference::Device => Self::UnsupportedFunctionChange,
        }
    }
}

fn instantiate(handle: Out<Handle>, graph: Handle, flags: u64) -> Status {
    require(!handle.is_null() && flags <= ALL_FLAGS)?;
    Ok(handle.set(executable::instantiate(graph, Options { frees_on_launch: flags & AUTO_FREE != 0, flags })?)?)
}

/// `hipGraphInstantiateParams`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Instantiation {
    failed_node: Handle,
    flags: u64,
    result: c_int,
    upload_stream: Handle,
}

export!(
    fn hipGraphInstantiate(
        executable: Out<Handle>,
        graph: Handle,
        failed_node: Out<Handle>,
        log: Out<c_char>,
        room: usize,
    ) -> Status {
        failed_node.offer(Handle::NULL);
        if room > 0 {
            log.offer(0);
        }
        instantiate(executable, graph, 0)
    }

    fn hipGraphInstantiateWithFlags(executable: Out<Handle>, graph: Handle, flags: u64) -> Status {
        const UPLOAD: u64 = 2;
        // That needs a stream, which only the next function takes.
        require(flags & UPLOAD == 0)?;
        instantiate(executable, graph, flags)
    }

    fn hipGraphInstantiateWithParams(executable: Out<Handle>, graph: Handle, parameters: Out<Instantiation>) -> Status {
        let given = parameters.get()?;
        let status = instantiate(executable, graph, given.flags);
        parameters.set(Instantiation { failed_node: Handle::NULL, result: status.is_err().into(), ..given })?;
        status
    }

    fn hipGraphExecDestroy(executable: Handle) -> Status {
        Ok(executable::destroy(executable)?)
    }

    fn hipGraphExecGetFlags(executable: Handle, flags: Out<u64>) -> Status {
        Ok(flags.set(executable::options(executable)?.flags)?)
    }

    /// There is nowhere to upload it to.
    fn hipGraphUpload(executable: Handle, stream: Handle) -> Status {
        executable::options(executable)?;
        stream::find(stream)?;
        Ok(())
    }

    #[per_thread]
    fn hipGraphLaunch(executable: Handle, stream: Handle) -> Status {
        Ok(executable::launch(executable, &stream::find(stream)?)?)
    }

    fn hipGraphExecUpdate(executable: Handle, graph: Handle, failed_node: Out<Handle>, result: Out<Update>) -> Status {
        failed_node.set(Handle::NULL)?;
        result.set(Update::Failed)?;
        let Some(mismatch) = executable::update(executable, graph)? else { return Ok(result.set(Update::Done)?) };
        failed_node.set(mismatch.node)?;
        result.set(mismatch.difference.into())?;
        Err(Error::GraphExecUpdateFailure)
    }

    fn hipGraphNodeSetEnabled(executable: Handle, node: Handle, is_enabled: c_uint) -> Status {
        Ok(executable::with_enabled(executable, node, |flag| *flag = is_enabled != 0)?)
    }

    fn hipGraphNodeGetEnabled(executable: Handle, node: Handle, is_enabled: Out<c_uint>) -> Status {
        Ok(is_enabled.set(executable::with_enabled(executable, node, |flag| (*flag).into())?)?)
    }
);
