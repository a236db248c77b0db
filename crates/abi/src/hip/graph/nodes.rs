//! Adding each kind of node, and reading and changing its parameters.

use super::parameters::{self, AllocationParameters, BatchParameters, DriverSetParameters, KernelParameters};
use super::{executable, with_graphs};
use crate::handles::Handle;
use crate::hip::copy::{Copy, ON_DEVICE};
use crate::hip::copy_3d::Driver3D;
use crate::hip::copy_linear::{from_symbol, to_symbol};
use crate::hip::error::{Error, Status};
use crate::hip::function::{AttributeValue, LaunchAttributes};
use crate::hip::launch::KernelCall;
use crate::hip::operation::{HostCall, Operation};
use crate::hip::set::{Set, SetParameters};
use crate::hip::{cooperative, require, version};
use crate::pointers::{In, Out};
use std::ffi::c_int;

fn add(
    node: Out<Handle>,
    graph: Handle,
    before: In<Handle>,
    count: usize,
    make: impl FnOnce() -> Result<Operation, Error>,
) -> Status {
    node.require()?;
    let (before, operation) = (before.to_vec(count)?, make()?);
    Ok(node.set(with_graphs(|all| all.add(graph, &before, operation))?)?)
}

fn set(node: Handle, mut operation: Operation) -> Status {
    with_graphs(|all| {
        parameters::inherit(&mut operation, &all.node(node)?.operation)?;
        let graph = all.node(node)?.graph;
        let operation = all.adopt(graph, operation)?;
        let node = all.node(node)?;
        node.lent.clear();
        let old = std::mem::replace(&mut node.operation, operation);
        all.discard(&old);
        Ok(())
    })
}

/// `read` gives `None` for a node of another kind.
fn get<T>(node: Handle, result: Out<T>, read: impl FnOnce(&mut Operation, &mut Vec<u64>) -> Option<T>) -> Status {
    let found = with_graphs(|all| all.node(node).ok().and_then(|node| read(&mut node.operation, &mut node.lent)));
    Ok(result.set(found.ok_or(Error::InvalidValue)?)?)
}

fn with_kernel<T>(node: Handle, work: impl FnOnce(&mut KernelCall) -> Result<T, Error>) -> Result<T, Error> {
    with_graphs(|all| {
        if let Operation::Kernel(call) = &mut all.node(node)?.operation { work(call) } else { Err(Error::InvalidValue) }
    })
}

fn linear(to: u64, from: u64, size: usize, direction: c_int) -> Result<Operation, Error> {
    require(to != from)?;
    Copy::linear(to, from, size, direction).checked()
}

fn of_symbol(copy: Copy) -> Result<Operation, Error> {
    require(copy.direction != ON_DEVICE || !copy.is_pageable())?;
    copy.checked()
}

/// For each kind, the functions that add a node, change it in its graph and change it in an executable graph. They end
/// with the same parameters, and the expression makes an operation of those.
macro_rules! kinds {
    ($([$($add:ident)?; $($set:ident)?; $($replace:ident)?] $parameters:tt => $make:expr;)*) => {
        $(
            $(kinds!(@add $add $parameters $make);)?
            $(kinds!(@set $set $parameters $make);)?
            $(kinds!(@replace $replace $parameters $make);)?
        )*
    };
    (@add $name:ident ($($parameter:ident: $ty:ty),*) $make:expr) => {
        export!(fn $name(node: Out<Handle>, graph: Handle, before: In<Handle>, count: usize, $($parameter: $ty),*) -> Status {
            add(node, graph, before, count, || $make)
        });
    };
    (@set $name:ident ($($parameter:ident: $ty:ty),*) $make:expr) => {
        export!(fn $name(node: Handle, $($parameter: $ty),*) -> Status { set(node, $make?) });
    };
    (@replace $name:ident ($($parameter:ident: $ty:ty),*) $make:expr) => {
        export!(fn $name(executable: Handle, node: Handle, $($parameter: $ty),*) -> Status {
            executable::replace(executable, node, $make?)
        });
    };
}

kinds! {
    [hipGraphAddEmptyNode;;] () => Ok(Operation::Empty);
    [hipGraphAddNode; hipGraphNodeSetParams; hipGraphExecNodeSetParams] (given: Out<[c_int; 4]>) => parameters::any(given);
    [hipGraphAddKernelNode; hipGraphKernelNodeSetParams; hipGraphExecKernelNodeSetParams]
        (given: In<KernelParameters>) => KernelParameters::operation(given);
    [hipGraphAddMemcpyNode; hipGraphMemcpyNodeSetParams; hipGraphExecMemcpyNodeSetParams]
        (given: In<Copy>) => given.at(0)?.checked();
    [hipDrvGraphAddMemcpyNode; hipDrvGraphMemcpyNodeSetParams; hipDrvGraphExecMemcpyNodeSetParams]
        (given: In<Driver3D<u64>>) => Driver3D::read(given)?.checked();
    [hipGraphAddMemcpyNode1D; hipGraphMemcpyNodeSetParams1D; hipGraphExecMemcpyNodeSetParams1D]
        (to: u64, from: u64, size: usize, direction: c_int) => linear(to, from, size, direction);
    [hipGraphAddMemcpyNodeToSymbol; hipGraphMemcpyNodeSetParamsToSymbol; hipGraphExecMemcpyNodeSetParamsToSymbol]
        (symbol: u64, from: u64, size: usize, offset: usize, direction: c_int)
        => of_symbol(to_symbol(symbol, from, size, offset, direction)?);
    [hipGraphAddMemcpyNodeFromSymbol; hipGraphMemcpyNodeSetParamsFromSymbol; hipGraphExecMemcpyNodeSetParamsFromSymbol]
        (to: u64, symbol: u64, size: usize, offset: usize, direction: c_int)
        => of_symbol(from_symbol(to, symbol, size, offset, direction)?);
    [hipGraphAddMemsetNode; hipGraphMemsetNodeSetParams; hipGraphExecMemsetNodeSetParams]
        (given: In<SetParameters>) => Set::flat(given.at(0)?).checked();
    [hipDrvGraphAddMemsetNode;; hipDrvGraphExecMemsetNodeSetParams]
        (given: In<DriverSetParameters>) => DriverSetParameters::operation(given);
    [hipGraphAddHostNode; hipGraphHostNodeSetParams; hipGraphExecHostNodeSetParams]
        (given: In<HostCall>) => Operation::host(given.at(0)?);
    [hipGraphAddChildGraphNode;; hipGraphExecChildGraphNodeSetParams]
        (child: Handle) => Ok::<_, Error>(Operation::Child(child));
    [hipGraphAddEventRecordNode; hipGraphEventRecordNodeSetEvent; hipGraphExecEventRecordNodeSetEvent]
        (event: Handle) => parameters::record(event);
    [hipGraphAddEventWaitNode; hipGraphEventWaitNodeSetEvent; hipGraphExecEventWaitNodeSetEvent]
        (event: Handle) => parameters::wait(event);
    [hipGraphAddBatchMemOpNode; hipGraphBatchMemOpNodeSetParams; hipGraphExecBatchMemOpNodeSetParams]
        (given: In<BatchParameters>) => BatchParameters::operation(given);
    [hipGraphAddMemAllocNode;;] (given: Out<AllocationParameters>) => AllocationParameters::operation(given);
    [hipGraphAddMemFreeNode;;] (address: u64) => parameters::free(address);
    [hipDrvGraphAddMemFreeNode;;] (address: u64) => parameters::free(address);
}

/// Each reads a node whose operation fits the pattern.
macro_rules! getters {
    ($($name:ident -> $ty:ty: $pattern:pat, $lent:pat => $value:expr;)*) => {
        $(export!(fn $name(node: Handle, result: Out<$ty>) -> Status {
            get(node, result, |operation, $lent| if let $pattern = operation { Some($value) } else { None })
        });)*
    };
}

getters! {
    hipGraphKernelNodeGetParams -> KernelParameters: Operation::Kernel(call), lent => KernelParameters::of(call, lent);
    hipGraphMemcpyNodeGetParams -> Copy: Operation::Copy(copy), _ => *copy;
    hipDrvGraphMemcpyNodeGetParams -> Driver3D<u64>: Operation::Copy(copy), _ => Driver3D::of(*copy).ok()?;
    hipGraphMemsetNodeGetParams -> SetParameters: Operation::Set(set), _ => set.rows;
    hipGraphHostNodeGetParams -> HostCall: Operation::Host(call), _ => *call;
    hipGraphChildGraphNodeGetGraph -> Handle: Operation::Child(graph), _ => *graph;
    hipGraphEventRecordNodeGetEvent -> Handle: Operation::Record(event, _), _ => *event;
    hipGraphEventWaitNodeGetEvent -> Handle: Operation::Wait(event, _), _ => *event;
    hipGraphBatchMemOpNodeGetParams -> BatchParameters: Operation::Values(all), _ => BatchParameters::of(all).ok()?;
    hipGraphMemAllocNodeGetParams -> AllocationParameters:
        Operation::Allocate(memory), lent => AllocationParameters::of(memory, lent);
    hipGraphMemFreeNodeGetParams -> u64: Operation::Free(memory), _ => memory.record.start;
}

export!(
    #[by_version]
    fn hipGraphNodeGetType(node: Handle, kind: Out<c_int>) -> Status {
        let is_old = version::current() < (5, 3);
        Ok(kind.set(with_graphs(|all| all.node(node).map(|node| parameters::kind_code(&node.operation, is_old)))?)?)
    }

    fn hipGraphKernelNodeGetAttribute(node: Handle, attribute: c_int, value: Out<AttributeValue>) -> Status {
        with_kernel(node, |call| match attribute {
            LaunchAttributes::COOPERATIVE => Ok(value.set(call.launch.is_cooperative().into())?),
            _ => call.attributes.get(attribute, &value),
        })
    }

    fn hipGraphKernelNodeSetAttribute(node: Handle, attribute: c_int, value: In<AttributeValue>) -> Status {
        with_kernel(node, |call| match attribute {
            LaunchAttributes::COOPERATIVE => set_cooperative(call, value.at(0)? != 0),
            _ => call.attributes.set(attribute, value),
        })
    }

    fn hipGraphKernelNodeCopyAttributes(from: Handle, to: Handle) -> Status {
        let (attributes, is_cooperative) =
            with_kernel(from, |call| Ok((call.attributes.clone(), call.launch.is_cooperative())))?;
        with_kernel(to, |call| set_cooperative(call, is_cooperative).map(|()| call.attributes = attributes))
    }
);

fn set_cooperative(call: &mut KernelCall, is_cooperative: bool) -> Status {
    if is_cooperative {
        *call = cooperative::alone(call.clone())?;
    } else {
        call.launch.make_cooperative(None);
    }
    Ok(())
}
