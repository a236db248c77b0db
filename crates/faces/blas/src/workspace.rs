//! A handle's workspace. No routine needs one, but a program can choose its size, and borrow from it.

use crate::arguments::Sizes;
use crate::export::functions;
use crate::status::Face;
use rukh_ffi::{Constant, Out, Value, export};
use rukh_memory::MemoryKind;
use rukh_operand::blas::context::{self, Workspace};
use rukh_operand::blas::{Answer, Rocblas};
use rukh_operand::{Status, ensure, handles, put, refuse};
use rukh_runtime::memory;
use rukh_runtime::{Address, Handle, Handles};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// What a managed workspace is said to hold.
static DEFAULT_SIZE: AtomicUsize = AtomicUsize::new(32 << 20);

/// Memory that a program has borrowed. Each loan is an allocation of its own.
struct Loan {
    start: Address,
    /// An empty one is null.
    parts: Vec<Address>,
}

static LOANS: Handles<Loan> = Handles::new();

/// rocBLAS hands out memory in units of 64 bytes.
fn rounded(size: u64) -> usize {
    size.checked_next_multiple_of(64).unwrap_or(u64::MAX) as usize
}

fn total(sizes: &[u64]) -> usize {
    sizes.iter().fold(0, |total: usize, &size| total.saturating_add(rounded(size)))
}

fn mismatch(state: &str) -> Status<Answer> {
    Ok(Answer::Refused(Rocblas::SIZE_QUERY_MISMATCH, format!("a query of the workspace's size is {state}")))
}

fn set_workspace_to(handle: Handle, workspace: Workspace) -> Status {
    context::change(handle, |context| {
        context.workspace = workspace;
        Ok(())
    })
}

fn find_loan(loan: Handle) -> Status<Arc<Loan>> {
    LOANS.get(loan).ok_or_else(|| refuse!(Pointer, "ptr is not from rocblas_device_malloc_alloc"))
}

functions!(
    #[rocblas(single: start_device_memory_size_query)]
    fn start_query(handle: Handle) -> Status<Answer> {
        context::change(handle, |context| {
            if context.is_asked_for_size {
                return mismatch("already under way");
            }
            context.is_asked_for_size = true;
            context.needed_size = 0;
            Ok(Answer::Ran(Ok(())))
        })
    }

    #[rocblas(single: stop_device_memory_size_query)]
    fn stop_query(handle: Handle, size: Out<usize>) -> Status<Answer> {
        context::change(handle, |context| {
            if !context.is_asked_for_size {
                return mismatch("not under way");
            }
            Ok(put("size", &size, context.needed_size).map(|()| context.is_asked_for_size = false).into())
        })
    }

    #[rocblas(single: set_optimal_device_memory_size_impl)]
    fn note_need(handle: Handle, sizes: Sizes) -> Status<Answer> {
        let needed = total(&sizes.0);
        context::change(handle, |context| {
            if !context.is_asked_for_size {
                return mismatch("not under way");
            }
            let is_more = needed > context.needed_size;
            context.needed_size = context.needed_size.max(needed);
            Ok(if is_more { Answer::Other(Rocblas::SIZE_INCREASED) } else { Answer::SizeUnchanged })
        })
    }

    #[rocblas(single: get_device_memory_size)]
    fn get_size(handle: Handle, size: Out<usize>) -> Status {
        let bytes = match context::find(handle)?.workspace {
            Workspace::Managed => DEFAULT_SIZE.load(Relaxed),
            Workspace::Sized(bytes) | Workspace::Given(bytes) => bytes,
        };
        put("size", &size, bytes)
    }

    #[rocblas(single: set_device_memory_size)]
    fn set_size(handle: Handle, size: u64) -> Status {
        set_workspace_to(handle, if size == 0 { Workspace::Managed } else { Workspace::Sized(rounded(size)) })
    }

    #[both(single: set_workspace SetWorkspace)]
    fn set_workspace(handle: Handle, address: Address, size: u64) -> Status {
        let is_given = size > 0 && !address.is_null();
        set_workspace_to(handle, if is_given { Workspace::Given(size as usize) } else { Workspace::Managed })
    }

    #[rocblas(single: device_malloc_alloc)]
    fn borrow(handle: Handle, res: Out<Handle>, sizes: Sizes) -> Status<Answer> {
        let workspace = context::find(handle)?.workspace;
        put("res", &res, Handle::NULL)?;
        ensure!(!sizes.0.is_empty(), Size, "count is 0");
        let needed = total(&sizes.0);
        let fits = !matches!(workspace, Workspace::Sized(room) | Workspace::Given(room) if needed > room);
        let Some(start) = fits.then(|| memory::allocate(needed as u64, MemoryKind::Device, 0).ok()).flatten() else {
            return Ok(Answer::Refused(Rocblas::MEMORY_ERROR, format!("the workspace has no room for {needed} bytes")));
        };
        let part = |at: usize| if sizes.0[at] == 0 { Address::NULL } else { start.plus(total(&sizes.0[..at])) };
        let parts = (0..sizes.0.len()).map(part).collect();
        Ok(handles::create(&LOANS, "res", &res, Loan { start, parts }).into())
    }

    #[rocblas(single: device_malloc_ptr)]
    fn only_part(ptr: Handle, res: Out<Address>) -> Status {
        let loan = find_loan(ptr)?;
        ensure!(loan.parts.len() == 1, Pointer, "ptr has {} parts", loan.parts.len());
        put("res", &res, loan.start)
    }

    #[rocblas(single: device_malloc_get)]
    fn part(ptr: Handle, index: u64, res: Out<Address>) -> Status {
        let part = find_loan(ptr)?.parts.get(index as usize).copied();
        put("res", &res, part.ok_or_else(|| refuse!(Pointer, "ptr has no part {index}"))?)
    }

    #[rocblas(single: device_malloc_free)]
    fn give_back(ptr: Handle) -> Status {
        let Some(loan) = LOANS.remove(ptr).filter(|loan| !loan.start.is_null()) else { return Ok(()) };
        memory::free(loan.start).map_err(|_| refuse!(Device, "the device has failed"))
    }
);

export!(
    fn rocblas_is_device_memory_size_query(handle: Handle) -> Value<bool> {
        Value(context::find(handle).is_ok_and(|context| context.is_asked_for_size))
    }

    fn rocblas_is_managing_device_memory(handle: Handle) -> Value<bool> {
        Value(context::find(handle).is_ok_and(|context| context.workspace == Workspace::Managed))
    }

    fn rocblas_is_user_managing_device_memory(handle: Handle) -> Value<bool> {
        Value(context::find(handle).is_ok_and(|context| matches!(context.workspace, Workspace::Sized(_))))
    }

    fn rocblas_device_malloc_success(ptr: Handle) -> Value<bool> {
        Value(LOANS.get(ptr).is_some())
    }

    fn rocblas_device_malloc_set_default_memory_size(size: usize) -> Constant<()> {
        DEFAULT_SIZE.store(size, Relaxed);
        Constant(())
    }
);
