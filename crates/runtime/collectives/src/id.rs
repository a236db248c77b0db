//! The id by which ranks find each other.
//!
//! Only the process that made an id can use it. Another that tries is refused, and tells the maker by a datagram, so
//! that the ranks there can tell one that never comes from one that is late.

use crate::Result;
use crate::error::misuse;
use parking_lot::Mutex;
use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

#[derive(Clone, Copy)]
pub struct Id {
    /// The name of the socket on which its maker hears of other processes.
    pub inbox: u64,
    /// Its maker counts them from 1.
    pub number: u64,
}

struct Inbox {
    /// A forked child makes an inbox of its own.
    process: u32,
    /// Random, since processes in different containers can have one number.
    name: u64,
    /// `None` where sockets are forbidden.
    socket: Option<UnixDatagram>,
    ids_made: u64,
    used_elsewhere: BTreeSet<u64>,
}

static INBOX: Mutex<Option<Inbox>> = Mutex::new(None);

/// It is in Linux's abstract namespace, so nothing is left behind.
fn address(inbox: u64) -> std::io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(format!("rukh-rccl-{inbox:016x}"))
}

fn nonblocking(socket: UnixDatagram) -> std::io::Result<UnixDatagram> {
    socket.set_nonblocking(true).map(|()| socket)
}

fn with_inbox<T>(action: impl FnOnce(&mut Inbox) -> T) -> T {
    let process = std::process::id();
    let mut inbox = INBOX.lock();
    inbox.take_if(|inbox| inbox.process != process);
    action(inbox.get_or_insert_with(|| {
        let name = RandomState::new().hash_one(process);
        let socket = address(name).and_then(|address| UnixDatagram::bind_addr(&address)).and_then(nonblocking).ok();
        Inbox { process, name, socket, ids_made: 0, used_elsewhere: BTreeSet::new() }
    }))
}

impl Id {
    pub fn unique() -> Self {
        with_inbox(|inbox| {
            inbox.ids_made += 1;
            Self { inbox: inbox.name, number: inbox.ids_made }
        })
    }

    pub(crate) fn require_own(self) -> Result {
        if with_inbox(|inbox| inbox.name == self.inbox) {
            return Ok(());
        }
        // If this fails, the maker has ended or is out of reach.
        let _ = self.tell_maker();
        Err(misuse("this RCCL id is another process's, and rukh joins only the devices of one process"))
    }

    fn tell_maker(self) -> std::io::Result<usize> {
        nonblocking(UnixDatagram::unbound()?)?.send_to_addr(&self.number.to_le_bytes(), &address(self.inbox)?)
    }

    pub(crate) fn was_used_elsewhere(self) -> bool {
        with_inbox(|inbox| {
            let mut datagram = [0; 8];
            while inbox.socket.as_ref().is_some_and(|socket| socket.recv(&mut datagram).is_ok()) {
                let number = u64::from_le_bytes(datagram);
                if number <= inbox.ids_made {
                    inbox.used_elsewhere.insert(number);
                }
            }
            inbox.used_elsewhere.contains(&self.number)
        })
    }
}
