//! The id by which the processes of a world find each other.
//!
//! The process that made the id introduces them: for each pair, it makes two connected sockets and gives one to each.
//! After that they no longer need it.

use crate::socket::{self, Quiet};
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, RandomState};
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::sync::Arc;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Id {
    /// Stands for its maker's machine and network namespace.
    host: u64,
    /// The name of the socket on which its maker listens.
    maker: u64,
    /// Its maker counts them from 1.
    pub number: u64,
}

struct Maker {
    /// A forked child listens on a socket of its own.
    process: u32,
    /// Random, since processes in different containers can have one number.
    name: u64,
    ids_made: u64,
}

static MAKER: Mutex<Option<Maker>> = Mutex::new(None);

/// The processes that have yet to meet all others, by the number of their id.
type Waiting = Mutex<BTreeMap<u64, Vec<Arc<UnixStream>>>>;

/// It is in Linux's abstract namespace, so nothing is left behind.
fn address(maker: u64) -> io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(format!("rukh-rccl-{maker:016x}"))
}

fn this_host() -> u64 {
    let boot = std::fs::read("/proc/sys/kernel/random/boot_id").ok();
    let network = std::fs::read_link("/proc/self/ns/net").ok();
    BuildHasherDefault::<DefaultHasher>::new().hash_one((boot, network))
}

fn listen(name: u64) -> io::Result<()> {
    let listener = UnixListener::bind_addr(&address(name)?)?;
    let waiting = Arc::new(Waiting::default());
    socket::spawn(move || {
        for member in listener.incoming().map_while(Result::ok) {
            let waiting = waiting.clone();
            // A member that cannot be served sees its connection end.
            let _ = socket::spawn(move || _ = introduce(Arc::new(member), &waiting));
        }
    })
}

fn introduce(member: Arc<UnixStream>, waiting: &Waiting) -> io::Result<()> {
    socket::require_same_user(&member)?;
    let mut number = [0; 8];
    (&*member).read_exact(&mut number)?;
    let number = u64::from_le_bytes(number);
    {
        let mut waiting = waiting.lock();
        let others = waiting.entry(number).or_default();
        for other in others.iter() {
            let (one_end, other_end) = UnixStream::pair()?;
            // If either has died, the other finds its socket closed, and so learns of that.
            let _ = socket::send_socket(other, other_end);
            let _ = socket::send_socket(&member, one_end);
        }
        others.push(member.clone());
    }
    // A member that dies before it has met all others stays in the list, for the same reason.
    (&*member).read_exact(&mut [0])?;
    waiting.lock().remove(&number);
    Ok(())
}

impl Id {
    pub const BYTES: usize = 24;

    pub fn unique() -> Self {
        let process = std::process::id();
        let mut maker = MAKER.lock();
        maker.take_if(|maker| maker.process != process);
        let maker = maker.get_or_insert_with(|| {
            let name = RandomState::new().hash_one(process);
            // Where sockets are forbidden, the ranks of this process can still meet.
            let _ = listen(name);
            Maker { process, name, ids_made: 0 }
        });
        maker.ids_made += 1;
        Self { host: this_host(), maker: maker.name, number: maker.ids_made }
    }

    pub fn to_bytes(self) -> [u8; Self::BYTES] {
        let words = [self.host, self.maker, self.number].map(u64::to_le_bytes);
        std::array::from_fn(|at| words.as_flattened()[at])
    }

    pub fn from_bytes(bytes: [u8; Self::BYTES]) -> Self {
        let word = |at: usize| u64::from_le_bytes(bytes.as_chunks().0[at]);
        Self { host: word(0), maker: word(1), number: word(2) }
    }

    pub(crate) fn is_of_this_host(self) -> bool {
        self.host == this_host()
    }

    pub(crate) fn is_of_this_process(self) -> bool {
        MAKER.lock().as_ref().is_some_and(|maker| maker.process == std::process::id() && maker.name == self.maker)
    }
}

/// A process's connection to the maker of an id.
pub(crate) struct Introductions(UnixStream);

impl Introductions {
    pub fn ask(id: Id) -> io::Result<Self> {
        let maker = UnixStream::connect_addr(&address(id.maker)?)?;
        socket::require_same_user(&maker)?;
        Quiet(&maker).write_all(&id.number.to_le_bytes())?;
        Ok(Self(maker))
    }

    /// Waits for a socket to one more process. `None` after [`Self::end`], or once the maker has ended.
    pub fn next(&self) -> Option<UnixStream> {
        socket::receive_socket(&self.0)
    }

    /// For when all ranks have joined.
    pub fn end(&self) {
        // A maker that has ended need not be told.
        let _ = Quiet(&self.0).write_all(&[0]);
        let _ = self.0.shutdown(Shutdown::Both);
    }
}
