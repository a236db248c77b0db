//! Starting and stopping the runtime.

use crate::session::USERS;
use crate::status::{Code, Face, Status};
use crate::{executable, image, memory};
use parking_lot::Mutex;
use rukh_aql::{queue, signal, watcher};
use rukh_ffi::export;
use rukh_runtime::process;
use std::sync::atomic::Ordering::SeqCst;

/// Held while the number of users changes.
static CHANGING: Mutex<()> = Mutex::new(());

export!(
    fn hsa_init() -> Status {
        // What each device is must not change once a program has seen it.
        process::start()?.agents.iter().for_each(|device| drop(device.identity()));
        let _changing = CHANGING.lock();
        let one_more = |users: u32| (users < i32::MAX as u32).then_some(users + 1);
        USERS.fetch_update(SeqCst, SeqCst, one_more).map(drop).map_err(|_| Code::REFCOUNT_OVERFLOW)
    }

    /// The last call frees all that HSA made. It stops kernels that still run.
    fn hsa_shut_down() -> Status {
        let _changing = CHANGING.lock();
        let one_fewer = |users: u32| users.checked_sub(1);
        if USERS.fetch_update(SeqCst, SeqCst, one_fewer).map_err(|_| Code::NOT_INITIALIZED)? == 1 {
            queue::destroy_all();
            watcher::stop_all();
            executable::destroy_all();
            image::destroy_all();
            memory::free_all();
            signal::destroy_all();
        }
        Ok(())
    }
);
