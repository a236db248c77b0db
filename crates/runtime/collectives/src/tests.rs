//! Collectives without any face. All ranks are on one device, each with a stream of its own.

use crate::{Communicator, Element, Error, Id, Reduction, Request, group};
use rukh_device::{Config, Platform, Threads};
use rukh_interp::Interpreter;
use rukh_memory::MemoryKind;
use rukh_runtime::{Address, Handle, host, memory, process, queueing, stream};
use std::sync::Arc;

fn start() {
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
}

struct Rank {
    communicator: Arc<Communicator>,
    stream: Handle,
}

impl Rank {
    fn all<const N: usize>() -> [Self; N] {
        start();
        let all = Communicator::all(N, |_| 0).unwrap();
        std::array::from_fn(|rank| Self { communicator: all[rank].clone(), stream: stream::create(false, 0).unwrap() })
    }

    fn request(&self, count: usize) -> Request {
        let communicator = self.communicator.clone();
        Request { name: "test", communicator, element: Element::Uint8, count, stream: self.stream }
    }

    fn wait(&self) {
        queueing::synchronize(&stream::find(self.stream).unwrap()).unwrap();
    }

    fn read<const N: usize>(&self, address: Address) -> [u8; N] {
        self.wait();
        let mut bytes = [0; N];
        address.resolve(N).unwrap().read(0, &mut bytes);
        bytes
    }
}

fn buffer(bytes: &[u8]) -> Address {
    let address = memory::allocate(bytes.len() as _, MemoryKind::Device, 0).unwrap();
    address.resolve(bytes.len()).unwrap().write(0, bytes);
    address
}

#[test]
fn an_average_in_place_reaches_every_rank_and_does_not_overflow() {
    let ranks = Rank::all::<3>();
    let buffers = [[200, 1], [250, 2], [210, 6]].map(|bytes| buffer(&bytes));
    for (rank, address) in ranks.iter().zip(buffers) {
        rank.request(2).all_reduce(address, address, Reduction::Average.into()).unwrap();
    }
    for (rank, address) in ranks.iter().zip(buffers) {
        assert_eq!(rank.read(address), [220, 3]);
    }
}

#[test]
fn a_gather_puts_the_pieces_in_the_order_of_the_ranks() {
    let [first, second] = Rank::all();
    let result = buffer(&[0; 4]);
    second.request(2).gather(buffer(&[3, 4]), result, 1).unwrap();
    first.request(2).gather(buffer(&[1, 2]), Address::NULL, 1).unwrap();
    assert_eq!(second.read(result), [1, 2, 3, 4]);
}

#[test]
fn a_rank_can_send_to_itself_within_a_group() {
    let [rank] = Rank::all();
    let result = buffer(&[0]);
    group::start();
    rank.request(1).send(buffer(&[7]), 0).unwrap();
    rank.request(1).receive(result, 0).unwrap();
    group::end().unwrap();
    assert_eq!(rank.read(result), [7]);
    assert_eq!(group::end(), Err(Error::InvalidUsage));
}

#[test]
fn ranks_that_disagree_fail_and_write_nothing() {
    let [first, second] = Rank::all();
    let result = buffer(&[9]);
    first.request(1).all_reduce(buffer(&[1]), result, Reduction::Sum.into()).unwrap();
    second.request(1).all_reduce(buffer(&[2]), buffer(&[0]), Reduction::Maximum.into()).unwrap();
    assert_eq!(first.read(result), [9]);
    assert_eq!(first.communicator.status(), Err(Error::InvalidUsage));
}

#[test]
fn a_call_ends_when_its_peer_is_destroyed() {
    let [first, second] = Rank::all();
    first.request(1).receive(buffer(&[0]), 1).unwrap();
    second.communicator.destroy();
    first.wait();
    assert_eq!(first.communicator.status(), Err(Error::InvalidUsage));
}

#[test]
fn ranks_that_join_by_an_id_must_fit_together() {
    start();
    let id = Id::unique();
    Communicator::join(id, 2, 0).unwrap();
    assert_eq!(Communicator::join(id, 2, 0).err(), Some(Error::InvalidUsage));
    assert_eq!(Communicator::join(id, 3, 1).err(), Some(Error::InvalidUsage));
    assert_eq!(Communicator::join(id, 2, 2).err(), Some(Error::InvalidArgument));
    assert_eq!(Communicator::join(id, 2, 1).unwrap().size(), 2);
}
