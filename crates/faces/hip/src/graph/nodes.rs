//! Adding each kind of node, and reading and changing its parameters.

use super::parameters::{self, AllocationParameters, BatchParameters, DriverFillParameters};
use super::parameters::{HostParameters, KernelParameters};
use crate::copy::{CopyKind, CopyParameters};
use crate::copy_3d::Driver3D;
use crate::copy_linear::{from_symbol, to_symbol};
use crate::error::{Error, Face, Status, require};
use crate::fill::FillParameters;
use crate::function::{self, AttributeValue, COOPERATIVE};
use rukh_ffi::{In, Out, export};
use rukh_runtime::graph::{executable, with_graphs};
use rukh_runtime::work::{Direction, KernelCall, MemoryCopy, Operation};
use rukh_runtime::{Address, Handle, release};
use std::ffi::c_int;

fn add(
    node: Out<Handle>,
    graph: Handle,
    before: In<Handle>,
    count: usize,
    make: impl FnOnce() -> Result<Operation, Error>,
) -> Status {
    node.require()?;
    let before = before.to_vec(count)?;
    let operation = make()?;
    Ok(node.set(with_graphs(|all| all.add_node(graph, &before, operation))?)?)
}

fn set(node: Handle, operation: Operation) -> Status {
    Ok(with_graphs(|all| all.change_node(node, operation))?)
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

fn linear(to: Address, from: Address, size: usize, direction: CopyKind) -> Result<Operation, Error> {
    require(to != from)?;
    parameters::copy(MemoryCopy::linear(to, from, size, direction.get()))
}

fn of_symbol(copy: MemoryCopy) -> Result<Operation, Error> {
    require(copy.direction != Some(Direction::OnDevice) || !copy.is_pageable())?;
    parameters::copy(copy)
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
        export!(fn $name(
            node: Out<Handle>,
            graph: Handle,
            before: In<Handle>,
            count: usize,
            $($parameter: $ty),*
        ) -> Status {
            add(node, graph, before, count, || $make)
        });
    };
    (@set $name:ident ($($parameter:ident: $ty:ty),*) $make:expr) => {
        export!(fn $name(node: Handle, $($parameter: $ty),*) -> Status { set(node, $make?) });
    };
    (@replace $name:ident ($($parameter:ident: $ty:ty),*) $make:expr) => {
        export!(fn $name(executable: Handle, node: Handle, $($parameter: $ty),*) -> Status {
            Ok(executable::change_node(executable, node, $make?)?)
        });
    };
}

kinds! {
    [hipGraphAddEmptyNode;;] () => Ok(Operation::Empty);
    [hipGraphAddNode; hipGraphNodeSetParams; hipGraphExecNodeSetParams]
        (given: Out<[c_int; 4]>) => parameters::any(given);
    [hipGraphAddKernelNode; hipGraphKernelNodeSetParams; hipGraphExecKernelNodeSetParams]
        (given: In<KernelParameters>) => KernelParameters::operation(given);
    [hipGraphAddMemcpyNode; hipGraphMemcpyNodeSetParams; hipGraphExecMemcpyNodeSetParams]
        (given: In<CopyParameters>) => parameters::copy(given.get()?.copy());
    [hipDrvGraphAddMemcpyNode; hipDrvGraphMemcpyNodeSetParams; hipDrvGraphExecMemcpyNodeSetParams]
        (given: In<Driver3D<u64>>) => parameters::copy(Driver3D::read(given)?);
    [hipGraphAddMemcpyNode1D; hipGraphMemcpyNodeSetParams1D; hipGraphExecMemcpyNodeSetParams1D]
        (to: Address, from: Address, size: usize, direction: CopyKind) => linear(to, from, size, direction);
    [hipGraphAddMemcpyNodeToSymbol; hipGraphMemcpyNodeSetParamsToSymbol; hipGraphExecMemcpyNodeSetParamsToSymbol]
        (symbol: Address, from: Address, size: usize, offset: usize, direction: CopyKind)
        => of_symbol(to_symbol(symbol, from, size, offset, direction)?);
    [hipGraphAddMemcpyNodeFromSymbol; hipGraphMemcpyNodeSetParamsFromSymbol; hipGraphExecMemcpyNodeSetParamsFromSymbol]
        (to: Address, symbol: Address, size: usize, offset: usize, direction: CopyKind)
        => of_symbol(from_symbol(to, symbol, size, offset, direction)?);
    [hipGraphAddMemsetNode; hipGraphMemsetNodeSetParams; hipGraphExecMemsetNodeSetParams]
        (given: In<FillParameters>) => parameters::fill(given.get()?);
    [hipDrvGraphAddMemsetNode;; hipDrvGraphExecMemsetNodeSetParams]
        (given: In<DriverFillParameters>) => DriverFillParameters::operation(given);
    [hipGraphAddHostNode; hipGraphHostNodeSetParams; hipGraphExecHostNodeSetParams]
        (given: In<HostParameters>) => given.get()?.operation();
    [hipGraphAddChildGraphNode;; hipGraphExecChildGraphNodeSetParams]
        (child: Handle) => Ok::<_, Error>(Operation::Child(child));
    [hipGraphAddEventRecordNode; hipGraphEventRecordNodeSetEvent; hipGraphExecEventRecordNodeSetEvent]
        (event: Handle) => parameters::record(event);
    [hipGraphAddEventWaitNode; hipGraphEventWaitNodeSetEvent; hipGraphExecEventWaitNodeSetEvent]
        (event: Handle) => parameters::wait(event);
    [hipGraphAddBatchMemOpNode; hipGraphBatchMemOpNodeSetParams; hipGraphExecBatchMemOpNodeSetParams]
        (given: In<BatchParameters>) => BatchParameters::operation(given);
    [hipGraphAddMemAllocNode;;] (given: Out<AllocationParameters>) => AllocationParameters::operation(given);
    [hipGraphAddMemFreeNode;;] (address: Address) => parameters::free(address);
    [hipDrvGraphAddMemFreeNode;;] (address: Address) => parameters::free(address);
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
    hipGraphMemcpyNodeGetParams -> CopyParameters: Operation::Copy(copy), _ => CopyParameters::of(*copy);
    hipDrvGraphMemcpyNodeGetParams -> Driver3D<u64>: Operation::Copy(copy), _ => Driver3D::of(*copy).ok()?;
    hipGraphMemsetNodeGetParams -> FillParameters: Operation::Fill(fill), _ => FillParameters::of(*fill);
    hipGraphHostNodeGetParams -> HostParameters: Operation::Host(call), _ => HostParameters::of(*call);
    hipGraphChildGraphNodeGetGraph -> Handle: Operation::Child(graph), _ => *graph;
    hipGraphEventRecordNodeGetEvent -> Handle: Operation::Record(event, _), _ => *event;
    hipGraphEventWaitNodeGetEvent -> Handle: Operation::Wait(event, _), _ => *event;
    hipGraphBatchMemOpNodeGetParams -> BatchParameters:
        Operation::Values { given, .. }, _ => BatchParameters::of(&**given).ok()?;
    hipGraphMemAllocNodeGetParams -> AllocationParameters:
        Operation::Allocate(memory), lent => AllocationParameters::of(memory, lent);
    hipGraphMemFreeNodeGetParams -> Address: Operation::Free(memory), _ => Address(memory.record.start);
}

export!(
    #[by_version]
    fn hipGraphNodeGetType(node: Handle, kind: Out<c_int>) -> Status {
        let is_old = release::current() < (5, 3);
        Ok(kind.set(with_graphs(|all| all.node(node).map(|node| parameters::kind_code(&node.operation, is_old)))?)?)
    }

    fn hipGraphKernelNodeGetAttribute(node: Handle, attribute: c_int, value: Out<AttributeValue>) -> Status {
        with_kernel(node, |call| match attribute {
            COOPERATIVE => Ok(value.set(call.launch.is_cooperative().into())?),
            _ => function::get_attribute(&call.attributes, attribute, &value),
        })
    }

    fn hipGraphKernelNodeSetAttribute(node: Handle, attribute: c_int, value: In<AttributeValue>) -> Status {
        with_kernel(node, |call| match attribute {
            COOPERATIVE => Ok(call.set_cooperative(value.get()? != 0)?),
            _ => function::set_attribute(&mut call.attributes, attribute, value),
        })
    }

    fn hipGraphKernelNodeCopyAttributes(from: Handle, to: Handle) -> Status {
        let (attributes, is_cooperative) =
            with_kernel(from, |call| Ok((call.attributes.clone(), call.launch.is_cooperative())))?;
        with_kernel(to, |call| {
            call.set_cooperative(is_cooperative)?;
            call.attributes = attributes;
            Ok(())
        })
    }
);
