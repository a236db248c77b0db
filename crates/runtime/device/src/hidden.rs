//! The arguments that the runtime adds to those of the program.

use crate::Service;
use rukh_object::Argument;

/// An argument that the runtime supplies. A number is an axis.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Hidden {
    BlockCount(usize),
    GroupSize(usize),
    Remainder(usize),
    Dimensions,
    DynamicLds,
    LdsBase,
    PrivateBase,
    GridInfo,
    Queue,
    Service(Service),
}

impl Hidden {
    /// `None` for one that is always 0.
    pub fn of(argument: &Argument) -> Option<Self> {
        let name = argument.hidden()?;
        let along =
            ["_x", "_y", "_z"].iter().enumerate().find_map(|(axis, suffix)| Some((name.strip_suffix(suffix)?, axis)));
        Some(match along.unwrap_or((name, 0)) {
            ("block_count", axis) => Self::BlockCount(axis),
            ("group_size", axis) => Self::GroupSize(axis),
            ("remainder", axis) => Self::Remainder(axis),
            ("grid_dims", _) => Self::Dimensions,
            ("dynamic_lds_size", _) => Self::DynamicLds,
            ("shared_base", _) => Self::LdsBase,
            ("private_base", _) => Self::PrivateBase,
            ("multigrid_sync_arg", _) => Self::GridInfo,
            ("queue_ptr", _) => Self::Queue,
            ("hostcall_buffer", _) => Self::Service(Service::Calls),
            ("heap_v1", _) => Self::Service(Service::Heap),
            ("printf_buffer", _) => Self::Service(Service::PrintBuffer),
            _ => return None,
        })
    }
}
