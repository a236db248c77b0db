//! The runtime without any face. The tests share one platform, so each keeps to streams and memory of its own.

use crate::graph::capture::{self, CaptureMode};
use crate::graph::executable::{self, Difference, Options};
use crate::graph::{user_object, with_graphs};
use crate::memory::{self, pool};
use crate::queueing::transfer::{self, When};
use crate::queueing::{self, event};
use crate::work::{self, Direction, Fill, HostCall, MemoryCopy, Operation};
use crate::{Address, CaptureError, Error, Handle, host, process, release, stream};
use rukh_device::{Config, Device, Platform, Stream, Threads};
use rukh_interp::Interpreter;
use rukh_memory::MemoryKind;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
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

/// A non-blocking one.
fn new_stream() -> (Handle, Arc<Stream>) {
    device();
    let handle = stream::create(false, 0).unwrap();
    (handle, stream::find(handle).unwrap())
}

/// Holds the stream up until the result is dropped.
fn hold(stream: &Arc<Stream>) -> mpsc::Sender<()> {
    let (sender, receiver) = mpsc::channel();
    queueing::add_callback(stream, move |_| _ = receiver.recv()).unwrap();
    sender
}

fn new_word(kind: MemoryKind) -> Address {
    device();
    memory::allocate(4, kind, 0).unwrap()
}

fn fill_of(address: Address, value: u32) -> Fill {
    Fill { address, pitch: 0, layer_height: 0, extent: [1; 3], element_bytes: 4, value }
}

fn copy_of(to: Address, from: Address) -> MemoryCopy {
    MemoryCopy::linear(to, from, 4, Some(Direction::Any))
}

fn read(address: Address) -> u32 {
    let mut bytes = [0; 4];
    address.resolve(4).unwrap().read(0, &mut bytes);
    u32::from_le_bytes(bytes)
}

fn graph_of_chain(operations: impl IntoIterator<Item = Operation>) -> (Handle, Vec<Handle>) {
    with_graphs(|all| {
        let graph = all.create();
        let mut nodes: Vec<Handle> = Vec::new();
        for operation in operations {
            nodes.push(all.add_node(graph, &nodes[nodes.len().saturating_sub(1)..], operation).unwrap());
        }
        (graph, nodes)
    })
}

#[test]
fn an_event_orders_two_streams() {
    let (first_handle, first) = new_stream();
    let (second_handle, second) = new_stream();
    let [from, to] = [MemoryKind::Device; 2].map(new_word);
    let filled = work::event::create(true).unwrap();

    let gate = hold(&first);
    transfer::fill(fill_of(from, 7), When::Later(first_handle)).unwrap();
    event::record(filled, &first, false).unwrap();
    event::make_wait(filled, &second, false).unwrap();
    transfer::copy(copy_of(to, from), When::Later(second_handle)).unwrap();
    assert_eq!(event::query(filled), Err(Error::NotReady));
    assert_eq!(queueing::is_idle(&second), Ok(false));

    drop(gate);
    queueing::synchronize(&second).unwrap();
    assert_eq!(read(to), 7);
}

#[test]
fn a_copy_from_a_snapshot_has_read_its_source_on_return() {
    let (handle, stream) = new_stream();
    let from = new_word(MemoryKind::Pinned);
    let to = new_word(MemoryKind::Device);
    from.resolve(4).unwrap().write(0, &[1]);
    let gate = hold(&stream);
    transfer::copy(copy_of(to, from), When::LaterFromSnapshot(handle)).unwrap();
    from.resolve(4).unwrap().write(0, &[2]);
    drop(gate);
    queueing::destroy_stream(handle).unwrap();
    assert_eq!(read(to), 1);
    assert_eq!(stream::find(handle).err(), Some(Error::NoSuchStream));
}

#[test]
fn a_pool_gives_a_freed_block_to_another_stream_only_once_it_is_idle() {
    let (_, first) = new_stream();
    let (_, second) = new_stream();
    let own = pool::create(device(), 0, false);
    pool::with_attributes(own, |attributes| attributes.release_threshold = u64::MAX).unwrap();
    let allocate = |stream| queueing::allocate(4096, Some(own), stream).unwrap();

    let gate = hold(&first);
    let block = allocate(&first);
    queueing::free(block, &first).unwrap();
    assert_ne!(allocate(&second), block);
    assert_eq!(allocate(&first), block);
    queueing::free(block, &first).unwrap();
    assert_eq!(queueing::free(block, &first), Err(Error::InvalidValue));

    drop(gate);
    queueing::synchronize(&first).unwrap();
    assert_eq!(allocate(&second), block);
    assert_eq!(pool::with_attributes(own, |attributes| attributes.reserved.most), Ok(2 * 4096));
}

#[test]
fn a_graph_runs_its_nodes_in_order_and_takes_new_parameters() {
    let (_, stream) = new_stream();
    let [first, second] = [MemoryKind::Device; 2].map(new_word);
    let chain =
        |value| graph_of_chain([Operation::Fill(fill_of(first, value)), Operation::Copy(copy_of(second, first))]);
    let ready = executable::instantiate(chain(1).0, Options::default()).unwrap();
    let launch = || {
        executable::launch(ready, &stream).unwrap();
        queueing::synchronize(&stream).unwrap();
        read(second)
    };
    assert_eq!(launch(), 1);
    assert_eq!(executable::update(ready, chain(2).0), Ok(None));
    assert_eq!(launch(), 2);

    let (other, nodes) = graph_of_chain([Operation::Fill(fill_of(first, 3)), Operation::Empty]);
    let mismatch = executable::update(ready, other).unwrap().unwrap();
    assert_eq!((mismatch.difference, mismatch.node), (Difference::Kind, nodes[1]));
    assert_eq!(launch(), 2);
}

#[test]
fn a_graph_with_a_cycle_cannot_be_instantiated() {
    let (graph, nodes) = graph_of_chain([Operation::Empty, Operation::Empty, Operation::Empty]);
    with_graphs(|all| all.set_edges(graph, &nodes[2..], &nodes[..1], true)).unwrap();
    assert_eq!(executable::instantiate(graph, Options::default()), Err(Error::InvalidValue));
}

#[test]
fn a_user_object_lasts_until_its_last_graph_goes() {
    static DESTROYED: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn destroy(data: usize) {
        DESTROYED.fetch_add(data, SeqCst);
    }
    let object = user_object::create(HostCall { function: destroy, data: 5 }, 1);
    let (graph, _) = graph_of_chain([]);
    with_graphs(|all| all.retain_object(graph, object, 1, true)).unwrap();
    let clone = with_graphs(|all| all.clone_graph(graph)).unwrap();
    with_graphs(|all| all.destroy(graph)).unwrap();
    assert_eq!(DESTROYED.load(SeqCst), 0);
    with_graphs(|all| all.destroy(clone)).unwrap();
    assert_eq!(DESTROYED.load(SeqCst), 5);
}

#[test]
fn a_capture_must_join_the_streams_that_it_forks() {
    let (_, first) = new_stream();
    let (second_handle, second) = new_stream();
    let word = new_word(MemoryKind::Device);
    let mark = work::event::create(false).unwrap();
    let follow = |leader, follower| {
        event::record(mark, leader, false).unwrap();
        event::make_wait(mark, follower, false).unwrap();
    };
    let fork = || {
        // A relaxed capture leaves the other tests' calls alone.
        capture::begin(first.clone(), CaptureMode::Relaxed, None).unwrap();
        follow(&first, &second);
        transfer::fill(fill_of(word, 9), When::Later(second_handle)).unwrap();
    };

    fork();
    assert_eq!(capture::end(&second), Err(CaptureError::Unmatched.into()));
    assert_eq!(capture::end(&first), Err(CaptureError::Unjoined.into()));

    fork();
    assert_eq!(release::with_major(7, || queueing::is_idle(&second)), Err(CaptureError::Unsupported.into()));
    assert_eq!(capture::end(&first), Err(CaptureError::Invalidated.into()));

    fork();
    follow(&second, &first);
    let graph = capture::end(&first).unwrap();
    assert_eq!(read(word), 0);
    executable::launch(executable::instantiate(graph, Options::default()).unwrap(), &first).unwrap();
    queueing::synchronize(&first).unwrap();
    assert_eq!(read(word), 9);
}
