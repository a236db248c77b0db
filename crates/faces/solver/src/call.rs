//! One call: what a routine says of its arguments, and the status that follows.

use crate::array::{Array, Named, Place};
use crate::functions::{Function, Library};
use crate::member::{Body, Entry, Member, Slot, Work};
use rukh_ffi::Out;
use rukh_lapack::Element;
use rukh_operand::blas::context::{self, Context};
use rukh_operand::blas::{Answer, Hipblas};
use rukh_operand::{Fault, Queue, Refusal, Status, put, refuse};
use rukh_runtime::Handle;
use std::ffi::c_int;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

struct Problem {
    argument: &'static str,
    refusal: Refusal,
    is_enumeration: bool,
}

pub struct Call {
    library: Library,
    function: &'static Function,
    pub context: Context,
    element: Option<Element>,
    /// How many members the batch has.
    pub count: usize,
    /// Only the size of the workspace is wanted, so no pointer is checked and nothing runs.
    pub is_query: bool,
    entries: Vec<Entry>,
    problems: Vec<Problem>,
    info: Option<Slot>,
    argument_info: Option<Out<c_int>>,
    /// A result for the host, which the call has to wait for.
    awaited: Option<(Out<c_int>, Arc<AtomicUsize>)>,
    body: Option<(f64, Body)>,
}

impl Call {
    pub fn new(library: Library, function: &'static Function, handle: Handle) -> Status<Self> {
        let context = context::find(handle)?;
        Ok(Self {
            library,
            function,
            context,
            element: function.element,
            count: 1,
            is_query: context.is_asked_for_size,
            entries: Vec::with_capacity(8),
            problems: Vec::new(),
            info: None,
            argument_info: None,
            awaited: None,
            body: None,
        })
    }

    pub fn element(&self) -> Element {
        self.element.unwrap_or(Element::F32)
    }

    pub fn set_element(&mut self, name: &'static str, element: Option<Element>) {
        if element.is_none() || self.element.is_some() && self.element != element {
            let refusal = refuse!(Value, "{name} is not a real or complex float or double, or differs from dataTypeA");
            self.blame_enumeration(name, refusal);
        }
        self.element = element;
    }

    pub fn blame(&mut self, argument: &'static str, refusal: Refusal) {
        self.problems.push(Problem { argument, refusal, is_enumeration: false });
    }

    pub fn blame_enumeration(&mut self, argument: &'static str, refusal: Refusal) {
        self.problems.push(Problem { argument, refusal, is_enumeration: true });
    }

    /// `rule` is what the argument must keep to.
    pub fn require(&mut self, name: &'static str, holds: bool, rule: &str) {
        if !holds {
            self.blame(name, refuse!(Size, "{name} must {rule}"));
        }
    }

    pub fn at_least(&mut self, name: &'static str, value: i64, least: usize) -> usize {
        if value < least as i64 {
            self.blame(name, refuse!(Size, "{name} is {value}, and must be at least {least}"));
            return 0;
        }
        value as usize
    }

    pub fn answer_query(&mut self, name: &'static str, answered: Status) {
        self.is_query = true;
        answered.unwrap_or_else(|refusal| self.blame(name, refusal));
    }

    fn require_pointer(&mut self, name: &'static str, is_null: bool) {
        if is_null && !self.is_query {
            self.blame(name, refuse!(Pointer, "{name} is null"));
        }
    }

    pub fn set_info(&mut self, place: Place) {
        self.info = Some(self.add(place.packed(1), [1, 1], None, self.function.info_size));
    }

    pub fn set_argument_info(&mut self, name: &'static str, to: Out<c_int>) {
        self.require_pointer(name, to.is_null());
        self.argument_info = Some(to);
    }

    /// The call waits for its work, and then gives the host what the work has left in the result.
    pub fn awaited(&mut self, name: &'static str, to: Out<c_int>) -> Arc<AtomicUsize> {
        self.require_pointer(name, to.is_null());
        self.awaited.insert((to, Arc::default())).1.clone()
    }

    fn add(&mut self, place: Place, lens: [usize; 2], element: Option<Element>, size: usize) -> Slot {
        let alignment = element.map_or(1, |element| element.real().size());
        let array = Array { place, lens, element_size: size, alignment };
        self.entries.push(Entry { array, element, is_zeroed: false });
        Slot(self.entries.len() - 1)
    }

    pub fn typed_matrix(&mut self, element: Element, place: Place, rows: usize, columns: usize) -> Slot {
        let Named(name, increment) = place.increment;
        let increment = self.at_least(name, increment, 1);
        let Named(name, leading) = place.leading;
        self.at_least(name, leading, rows.saturating_mul(increment).min(i64::MAX as usize));
        self.add(place, [rows, columns], Some(element), element.size())
    }

    pub fn matrix(&mut self, place: Place, rows: usize, columns: usize) -> Slot {
        self.typed_matrix(self.element(), place, rows, columns)
    }

    /// One that is not used, but whose leading dimension must be at least 1.
    pub fn unused_matrix(&mut self, place: Place) -> Slot {
        self.matrix(place, 1, 0)
    }

    /// With a negative increment, it starts at the far end.
    pub fn vector(&mut self, place: Place, len: usize) -> Slot {
        self.require(place.increment.0, place.increment.1 != 0, "not be 0");
        self.add(place, [len, 1], Some(self.element()), self.element().size())
    }

    pub fn reals(&mut self, place: Place, len: usize) -> Slot {
        self.typed_matrix(self.element().real(), place, len, 1)
    }

    pub fn integers(&mut self, place: Place, len: usize) -> Slot {
        self.add(place, [len, 1], None, self.function.index_size)
    }

    /// A result that is always zeros, such as the part of a matrix that has not converged.
    pub fn zeroed_reals(&mut self, place: Place, len: usize) {
        let Slot(index) = self.reals(place, len);
        self.entries[index].is_zeroed = true;
    }

    pub fn zeroed_integers(&mut self, place: Place, len: usize) {
        let Slot(index) = self.integers(place, len);
        self.entries[index].is_zeroed = true;
    }

    /// `body` runs on each member, and gives its `info`. Its work is about that of a product of these sizes.
    pub fn run(&mut self, sizes: [usize; 3], body: impl Fn(&Member) -> Status<usize> + Send + Sync + 'static) {
        let cycles = rukh_lapack::cycles(self.element(), sizes[0], sizes[1], sizes[2]);
        self.body = Some((cycles, Box::new(body)));
    }

    /// `names` has those of the arguments, from the handle on.
    pub fn finish(mut self, names: &str) -> Status<Answer> {
        for index in 0..self.entries.len() {
            let array = self.entries[index].array;
            self.require_pointer(
                array.place.name,
                array.place.address.is_null() && !array.is_empty() && self.count > 0,
            );
        }
        if let Some(to) = self.argument_info {
            let position = |problem: &Problem| names.split(' ').position(|name| name == problem.argument);
            to.offer(-(self.problems.iter().filter_map(position).min().unwrap_or(0) as c_int));
        }
        // rocSOLVER checks all values, then all sizes, and then all pointers.
        let rank = |problem: &Problem| match problem.refusal.fault {
            Fault::Value => usize::from(!problem.is_enumeration),
            Fault::Size => 2,
            _ => 3,
        };
        match self.problems.drain(..).min_by_key(rank) {
            Some(Problem { refusal, is_enumeration: true, .. }) if self.library == Library::Hip => {
                Ok(Answer::Refused(Hipblas::INVALID_ENUM, refusal.message))
            }
            Some(problem) => Err(problem.refusal),
            None if self.is_query => Ok(Answer::SizeUnchanged),
            None => Ok(Answer::Ran(self.enqueue())),
        }
    }

    fn enqueue(self) -> Status {
        /// What a member costs beyond its arithmetic.
        const OVERHEAD_CYCLES: f64 = 1000.0;
        let (cycles, body) = self.body.expect("a routine leaves a body");
        let cycles = (cycles + OVERHEAD_CYCLES) * self.count as f64;
        let queue = Queue::new(self.context.stream)?;
        let work = Work::new(&queue, self.entries, self.count, self.info, body)?;
        let Some((to, result)) = self.awaited else { return queue.try_run(cycles, move |team| work.run(team)) };
        queue.run_and_wait(cycles, move |team| work.run(team))?;
        put("nev", &to, result.load(Relaxed) as c_int)
    }
}
