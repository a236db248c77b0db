//! What one user of the card has at a time: its queue, and the memory that it reaches.

use crate::buffer::Buffer;
use crate::card::Card;
use crate::queue::Queue;
use crate::residents::{Residents, or_report};
use crate::tables::{Tables, regions};
use crate::{closing, touches};
use ash::prelude::VkResult;
use parking_lot::Mutex;
use rukh_exec::{Refusal, Scope};
use rukh_memory::{Allocation, Custodian, Intent, MemoryKind, PAGE};
use rukh_spirv::interface::MOST_SPAN;
use std::sync::Arc;

pub(crate) struct Stage {
    pub card: &'static Card,
    pub queue: Queue,
    pub tables: Tables,
    /// Accesses that lead nowhere go there.
    pub spare_page: Buffer,
    residents: Residents,
    moves_memory: bool,
}

/// The stage, as the memory's users know it.
pub(crate) struct SharedStage(pub Mutex<Stage>);

impl SharedStage {
    pub fn new(card: &'static Card) -> VkResult<Arc<Self>> {
        Ok(Arc::new(Self(Mutex::new(Stage {
            card,
            queue: Queue::new(card)?,
            tables: Tables::new(card)?,
            spare_page: Buffer::on_card(card, MOST_SPAN)?,
            residents: Residents::default(),
            moves_memory: false,
        }))))
    }

    /// From now on, device memory goes to the card when a launch wants it.
    pub fn start_moving(self: &Arc<Self>) -> std::io::Result<()> {
        let own = self.clone();
        touches::serve(move |address| own.0.lock().bring_home(address))?;
        self.0.lock().moves_memory = rukh_memory::appoint(self.clone());
        Ok(())
    }

    /// For when the driver is about to go. The program's destructors may still use its memory.
    pub fn vacate(&self) {
        let Some(mut stage) = self.0.try_lock_for(closing::PATIENCE) else { return };
        stage.moves_memory = false;
        stage.residents.away().into_iter().for_each(|address| _ = stage.bring_home(address));
    }
}

impl Stage {
    fn bring_home(&mut self, address: u64) -> bool {
        self.residents.bring_home(address, &mut self.queue)
    }

    /// Lets the card reach all that the scope does, and moves there what `words` point to. The caller must hold the
    /// result until its dispatches are over.
    pub fn prepare(
        &mut self,
        scope: &Scope<'_>,
        words: impl Iterator<Item = u64>,
    ) -> Result<Vec<Arc<Allocation>>, Refusal> {
        let mut reached = scope.space.all();
        reached.retain(|allocation| allocation.is_reached_from(scope.reach) && allocation.host_allows(Intent::Read));
        reached.retain(|allocation| allocation.record.size > 0);
        // Its neighbours and its rights change without a trace in its record.
        if reached.iter().any(|allocation| allocation.record.kind == MemoryKind::Mapped) {
            return Err("the program maps memory into reservations");
        }
        self.residents.tidy();
        for word in words.filter(|_| self.moves_memory) {
            let before = &reached[..reached.partition_point(|allocation| allocation.record.start <= word)];
            let holder = before.last().filter(|allocation| allocation.record.holds(word, 1));
            let holder =
                holder.filter(|it| it.record.size.next_multiple_of(PAGE) <= self.card.candidate.largest_buffer);
            if let Some(allocation) = holder.filter(|allocation| self.residents.request(allocation)) {
                touches::watch();
                self.tables.forget(allocation.record.start);
                self.residents.admit(allocation, self.card, &mut self.queue);
            }
        }
        let updated = self.tables.update(regions(&reached, scope.reach, &self.residents));
        updated.map(|()| reached).map_err(|_| "the card cannot import some of the program's memory")
    }
}

#[allow(unsafe_code, reason = "a copy has raw memory at its ends")]
impl Custodian for SharedStage {
    fn bring_home(&self, address: u64) {
        self.0.lock().bring_home(address);
    }

    unsafe fn copy(&self, to: u64, from: u64, length: usize) {
        use std::slice::{from_raw_parts, from_raw_parts_mut};
        let Stage { residents, queue, .. } = &mut *self.0.lock();
        // SAFETY: a range that is not away is valid on the host, as the caller promises.
        unsafe {
            match [to, from].map(|address| residents.locate(address)) {
                [Some(to), Some(from)] => or_report(|| queue.copy(to, from, length)),
                [Some(to), None] => or_report(|| queue.write(to, from_raw_parts(from as *const u8, length))),
                [None, Some(from)] => or_report(|| queue.read(from, from_raw_parts_mut(to as *mut u8, length))),
                [None, None] => (to as *mut u8).copy_from(from as *const u8, length),
            }
        }
    }

    fn fill(&self, to: u64, length: usize, pattern: [u8; 4]) -> bool {
        let Stage { residents, queue, .. } = &mut *self.0.lock();
        residents.locate(to).map(|to| or_report(|| queue.fill(to, length, pattern))).is_some()
    }
}
