//! Runs a routine's body on each member of its batch.
//!
//! What lies in device memory, such as a list of pointers or a pivot, is read when the work runs: earlier work in the
//! stream may write it, and it may differ at each launch of a graph.

use crate::array::{Array, Memory};
use rukh_device::Device;
use rukh_lapack::{Element, Matrix, Task, Threads};
use rukh_math::Team;
use rukh_operand::{Operand, Queue, Status};
use rukh_runtime::Address;
use std::cell::RefCell;
use std::sync::{Arc, OnceLock};

/// Names one of a call's arrays.
#[derive(Clone, Copy)]
pub struct Slot(pub usize);

pub struct Entry {
    pub array: Array,
    /// `None` for integers.
    pub element: Option<Element>,
    /// It gets zeros before the body runs.
    pub is_zeroed: bool,
}

pub type Body = Box<dyn Fn(&Member) -> Status<usize> + Send + Sync>;

pub struct Work {
    device: Arc<Device>,
    entries: Vec<(Entry, Memory)>,
    count: usize,
    info: Option<Slot>,
    body: Body,
}

/// For each array that is a list, its members.
type Listed = Vec<Vec<(Address, Operand)>>;

impl Work {
    pub fn new(queue: &Queue, entries: Vec<Entry>, count: usize, info: Option<Slot>, body: Body) -> Status<Self> {
        let with_memory = |entry: Entry| entry.array.find(queue, count).map(|memory| (entry, memory));
        let entries = entries.into_iter().map(with_memory).collect::<Status<_>>()?;
        Ok(Self { device: queue.device().clone(), entries, count, info, body })
    }

    /// If a pointer is refused, the work has written nothing yet.
    fn read_lists(&self) -> Status<Listed> {
        let members = |(Entry { array, .. }, memory): &(Entry, Memory)| {
            let member = |index| {
                let address = array.address(memory, index);
                let name = format!("{}[{index}]", array.place.name);
                Ok((address, array.hold(&self.device, &name, address)?))
            };
            (0..if matches!(memory, Memory::Listed(_)) { self.count } else { 0 }).map(member).collect()
        };
        self.entries.iter().map(members).collect()
    }

    /// Few members each get the whole team. Many are shared out.
    pub fn run(&self, team: &Team) -> Status {
        const TASKS_PER_THREAD: usize = 8;
        if self.entries.iter().all(|(_, memory)| matches!(memory, Memory::Empty)) {
            return Ok(());
        }
        let listed = &self.read_lists()?;
        let run_one =
            |threads: Threads, index| Member { work: self, listed, index, threads, held: RefCell::default() }.run();
        if self.count < team.threads {
            let share = &|count, task: Task| team.for_each(count, task);
            return (0..self.count).try_for_each(|index| run_one(Threads { count: team.threads, share }, index));
        }
        let step = self.count.div_ceil(TASKS_PER_THREAD * team.threads);
        let refusal = OnceLock::new();
        team.for_each(self.count.div_ceil(step), |task| {
            let mut members = task * step..self.count.min((task + 1) * step);
            if let Err(found) = members.try_for_each(|index| run_one(Threads::ONE, index)) {
                refusal.get_or_init(|| found);
            }
        });
        refusal.into_inner().map_or(Ok(()), Err)
    }
}

pub struct Member<'w> {
    work: &'w Work,
    listed: &'w Listed,
    index: usize,
    pub threads: Threads<'w>,
    /// The memory of the matrices whose size was found only now.
    held: RefCell<Vec<Operand>>,
}

impl Member<'_> {
    fn run(&self) -> Status {
        for (index, (entry, _)) in self.work.entries.iter().enumerate().filter(|(_, (entry, _))| entry.is_zeroed) {
            match entry.element {
                Some(_) => rukh_lapack::fill(self.matrix(Slot(index)), 0.0),
                None => self.set_integers(Slot(index), &vec![0; entry.array.lens[0]]),
            }
        }
        let info = (self.work.body)(self)?;
        self.work.info.into_iter().for_each(|slot| self.set_integers(slot, &[info as i64]));
        Ok(())
    }

    fn address(&self, Slot(slot): Slot) -> Address {
        let (entry, memory) = &self.work.entries[slot];
        self.listed[slot].get(self.index).map_or_else(|| entry.array.address(memory, self.index), |member| member.0)
    }

    /// The array must have been checked at this member's address.
    #[allow(unsafe_code, reason = "device memory is raw memory")]
    fn view(&self, slot: Slot, array: &Array) -> Matrix<'_> {
        let element = self.work.entries[slot.0].0.element.expect("it is not of integers");
        let strides = array.strides().map(|stride| stride as isize);
        self.listed[slot.0].get(self.index).inspect(|(_, operand)| operand.keep_on_host());
        if let Memory::Strided(memory, _) = &self.work.entries[slot.0].1 {
            memory.keep_on_host();
        }
        // SAFETY: its elements are aligned, and within memory that the work or the member holds. The stream runs one
        // operation at a time. As with a kernel's memory, the program answers for other streams, and for operands
        // that overlap.
        let matrix = unsafe { Matrix::from_raw(self.address(slot).0 as *mut u8, element, array.lens, strides) };
        if array.place.increment.1 < 0 { matrix.reversed() } else { matrix }
    }

    pub fn matrix(&self, slot: Slot) -> Matrix<'_> {
        self.view(slot, &self.work.entries[slot.0].0.array)
    }

    /// For a matrix whose size depends on what lies in device memory.
    pub fn resized(&self, slot: Slot, lens: [usize; 2]) -> Status<Matrix<'_>> {
        let array = Array { lens, ..self.work.entries[slot.0].0.array };
        self.held.borrow_mut().push(array.hold(&self.work.device, array.place.name, self.address(slot))?);
        Ok(self.view(slot, &array))
    }

    pub fn integers(&self, Slot(slot): Slot) -> Vec<i64> {
        let (Entry { array, .. }, Memory::Strided(memory, first)) = &self.work.entries[slot] else { return Vec::new() };
        let mut bytes = vec![0; array.lens[0] * array.element_size];
        memory.read(first.wrapping_add_signed(array.offset(self.index)), &mut bytes);
        match array.element_size {
            4 => bytes.as_chunks().0.iter().map(|&bytes| i32::from_le_bytes(bytes).into()).collect(),
            _ => bytes.as_chunks().0.iter().map(|&bytes| i64::from_le_bytes(bytes)).collect(),
        }
    }

    /// Sets the first of the integers.
    pub fn set_integers(&self, Slot(slot): Slot, values: &[i64]) {
        let (Entry { array, .. }, Memory::Strided(memory, first)) = &self.work.entries[slot] else { return };
        assert!(values.len() <= array.lens[0]);
        let bytes = values.iter().flat_map(|value| value.to_le_bytes().into_iter().take(array.element_size));
        memory.write(first.wrapping_add_signed(array.offset(self.index)), &bytes.collect::<Vec<_>>());
    }
}
