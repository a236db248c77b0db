//! Queues and signals without any face.

use crate::queue::{QueueError, QueueKind};
use crate::{Condition, Queue, Signal};
use rukh_device::{Config, Device, Platform, Threads};
use rukh_interp::Interpreter;
use rukh_runtime::{host, process};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, mpsc};

fn device() -> &'static Arc<Device> {
    process::install(|| {
        Platform::new(Config {
            settings: rukh_settings::Settings::from_environment()?,
            engine: Box::new(Interpreter),
            accelerator: None,
            debugger: None,
            prepare_launch: |_| (),
            space: process::SPACE.clone(),
            binaries: Vec::new,
            threads: Threads { prepare: host::prepare_thread, borrow: host::borrow_thread, watch: None },
        })
    });
    process::current_device().unwrap()
}

#[test]
fn a_queue_waits_at_a_barrier_and_tells_of_a_packet_that_it_does_not_know() {
    const BARRIER_AND: u64 = 3;
    let (sender, errors) = mpsc::channel();
    let on_error = Box::new(move |_: &Queue, error| _ = sender.send(error));
    let queue = Queue::create(device(), 64, QueueKind::OneWriter, on_error).unwrap();
    let gate = Signal::create(1).unwrap();
    let done = Signal::create(2).unwrap();
    for kind in [BARRIER_AND, 77] {
        let index = queue.write_index().fetch_add(1, SeqCst);
        let packet = queue.packet(index);
        packet[1].store(gate.0, SeqCst);
        packet[7].store(done.0, SeqCst);
        packet[0].store(kind, SeqCst);
        queue.doorbell.update(|cell| cell.swap(index, SeqCst));
    }
    assert_eq!(done.wait(Condition::IS_ZERO, Some(std::time::Duration::from_millis(5))), Some(2));

    gate.update(|cell| cell.swap(0, SeqCst));
    assert_eq!(done.wait(Condition::IS_ZERO, None), Some(0));
    assert_eq!(errors.try_iter().collect::<Vec<_>>(), [QueueError::UnknownPacket]);
    queue.destroy();
    assert!(gate.destroy() && !gate.destroy());
}
