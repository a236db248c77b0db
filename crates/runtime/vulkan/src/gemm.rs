//! Products of matrices, as a kernel in IR.
//!
//! A workgroup makes one tile of the result. In each step it puts a slab of either factor into shared memory, and each
//! thread adds that slab's products to its own square of sums.

use rukh_exec::{Accelerated, Float, Gemm, Offer};
use rukh_ir::{Access, Action, Builder, End, Function, Header, Input, Kind, LaunchWord, Op, Space, Term, Type};

const THREADS: u64 = 256;
/// The side of a workgroup's tile, and of a thread's square.
const TILE: u64 = 64;
const SQUARE: u64 = 4;
/// How far a slab reaches along the sum.
const DEPTH: u64 = 16;
/// So many terms are added in one round of the innermost loop.
const UNROLLED: u64 = 4;
/// The elements from one row of a slab to the next. The gap spreads a column over the banks.
const PITCH: u64 = TILE + 4;
const MOST_MEMBERS: usize = 256;

/// The numbers of the launch's double words.
mod argument {
    /// Of the first member's `a`, `b` and `c`.
    pub const ADDRESSES: u32 = 0;
    pub const STRIDES: u32 = 3;
    pub const LENS: u32 = 9;
    pub const FACTORS: u32 = 12;
    /// For each member, how far its three matrices lie from the first's.
    pub const DISTANCES: u32 = 14;
}

fn bytes_of(float: Float) -> u8 {
    match float {
        Float::Half | Float::Brain => 2,
        Float::Single => 4,
        Float::Double => 8,
    }
}

fn widened(float: Float, element: Term<'_>) -> Term<'_> {
    match float {
        Float::Half => element.unary(Op::F16ToF32),
        Float::Brain => element << 16,
        Float::Single | Float::Double => element,
    }
}

fn rounded(float: Float, sum: Term<'_>) -> Term<'_> {
    match float {
        Float::Half => sum.unary(Op::F32ToF16),
        Float::Brain => sum.is_nan().select(sum >> 16 | 0x40, (sum + 0x7fff + (sum >> 16 & 1)) >> 16),
        Float::Single | Float::Double => sum,
    }
}

/// One of the three, as this workgroup's member has it.
struct Matrix<'b> {
    float: Float,
    first: Term<'b>,
    distance: Term<'b>,
    strides: [Term<'b>; 2],
    lens: [Term<'b>; 2],
}

impl<'b> Matrix<'b> {
    fn transposed(mut self) -> Self {
        self.strides.reverse();
        self.lens.reverse();
        self
    }

    fn holds(&self, [row, column]: [Term<'b>; 2]) -> Term<'b> {
        row.lt_u(self.lens[0]) & column.lt_u(self.lens[1])
    }

    fn access(
        &self,
        action: Action,
        [row, column]: [Term<'b>; 2],
        is_wanted: Term<'b>,
        data: &[Term<'b>],
    ) -> Option<Term<'b>> {
        let b = row.builder();
        let offset = self.distance + row.widen(false) * self.strides[0] + column.widen(false) * self.strides[1];
        // It is aligned anyway, but the shader has to know.
        let offset = offset & !u64::from(bytes_of(self.float) - 1);
        let access = Access::new(Space::Global, action, bytes_of(self.float), 1, 0);
        let operands = [&[is_wanted.ballot(b.all_lanes()), self.first, offset], data].concat();
        b.access(access, &operands).first().copied()
    }

    /// Gives 0 where it is not wanted.
    fn load(&self, place: [Term<'b>; 2], is_wanted: Term<'b>) -> Term<'b> {
        let element = self.access(Action::Load, place, is_wanted, &[]).expect("a load has a result");
        is_wanted.select(widened(self.float, element), 0)
    }
}

struct Slabs<'b> {
    b: &'b Builder,
    thread: Term<'b>,
    /// Of a sum.
    size: u8,
}

impl<'b> Slabs<'b> {
    fn address(&self, slab: u64, along_sum: Term<'b>, across: Term<'b>) -> Term<'b> {
        ((along_sum + slab * DEPTH) * PITCH + across) * u64::from(self.size)
    }

    /// `factor` has the sum along its rows. Neighbouring threads take the elements that are neighbours in memory.
    fn fill(&self, slab: u64, factor: &Matrix<'b>, first: [Term<'b>; 2]) {
        let b = self.b;
        let follows_sum = factor.strides[1].lt_u(factor.strides[0]);
        let fetch = |turn: u64| {
            let number = self.thread + turn * THREADS;
            let across = follows_sum.select(number >> u64::from(DEPTH.ilog2()), number & (TILE - 1));
            let along_sum = follows_sum.select(number & (DEPTH - 1), number >> u64::from(TILE.ilog2()));
            let place = [first[0] + across, first[1] + along_sum];
            [self.address(slab, along_sum, across), factor.load(place, factor.holds(place))]
        };
        for [address, element] in Vec::from_iter((0..TILE * DEPTH / THREADS).map(fetch)) {
            let store = Access::new(Space::Lds, Action::Store, self.size, 1, 0);
            b.access(store, &[b.all_lanes(), b.word(0), address, element]);
        }
    }

    fn side_of_square(&self, slab: u64, along_sum: Term<'b>, across: Term<'b>) -> Vec<Term<'b>> {
        let b = self.b;
        let load = Access::new(Space::Lds, Action::Load, self.size, SQUARE as u8, 0);
        b.access(load, &[b.all_lanes(), b.word(0), self.address(slab, along_sum, across)]).to_vec()
    }

    fn barrier(&self) {
        let next = self.b.add_block(0);
        self.b.end(End::Barrier(next));
        self.b.switch_to(next);
    }
}

/// The sums must have at least one term.
pub(crate) fn kernel(lanes: u32, input: Float, output: Float) -> Function {
    let size = bytes_of(input).max(4);
    let lds_bytes = Some((2 * DEPTH * PITCH) as u32 * u32::from(size));
    let mut header = Header { lanes, max_waves: THREADS as u32 / lanes, lds_bytes, ..Header::default() };
    // That says that all workgroups are whole. No argument lies at its offset.
    header.launch_words[0] = Some((8 * argument::DISTANCES, LaunchWord::Threads(0, THREADS as u32)));
    let b = Builder::new(header);
    write_body(&b, input, output, size);
    b.finish()
}

fn write_body(b: &Builder, input: Float, output: Float, size: u8) {
    let ty = if size == 8 { Type::I64 } else { Type::I32 };
    let argument = |number: u32, ty| b.push(Kind::Argument(8 * number), ty, &[]);
    let [m, n, k] = [0, 1, 2].map(|axis| argument(argument::LENS + axis, Type::I32));
    let own_distances = ((b.input(Input::GroupId(2)) * 3 + u64::from(argument::DISTANCES)) * 8).widen(false);
    let load = Access::new(Space::Global, Action::Load, 8, 3, 0);
    let distances = b.access(load, &[b.all_lanes(), b.input(Input::LaunchData), own_distances]);
    let matrix = |number: u32, float, lens| Matrix {
        float,
        first: argument(argument::ADDRESSES + number, Type::I64) & !u64::from(bytes_of(float) - 1),
        distance: distances[number as usize],
        strides: [0, 1].map(|axis| argument(argument::STRIDES + 2 * number + axis, Type::I64)),
        lens,
    };
    let factors = [matrix(0, input, [m, k]), matrix(1, input, [k, n]).transposed()];
    let result = matrix(2, output, [m, n]);
    let thread = b.input(Input::WaveIndex) * u64::from(b.header().lanes) + b.lane_id();
    let tile = [0, 1].map(|axis| b.input(Input::GroupId(axis)) * TILE);
    let squares = TILE / SQUARE;
    let square = [thread, thread >> u64::from(squares.ilog2())].map(|number| (number & (squares - 1)) * SQUARE);
    let slabs = Slabs { b, thread, size };

    let zeros = vec![b.constant(ty, 0); (SQUARE * SQUARE) as usize];
    let sums = repeat(k, DEPTH, &zeros, |done, sums| {
        (0..2).for_each(|side| slabs.fill(side as u64, &factors[side], [tile[side], done]));
        slabs.barrier();
        let sums = repeat(b.word(DEPTH as u32), UNROLLED, &sums, |first, mut sums| {
            for along_sum in (0..UNROLLED).map(|more| first + more) {
                let [of_a, of_b] = [0, 1].map(|side| slabs.side_of_square(side as u64, along_sum, square[side]));
                let pairs = of_b.iter().flat_map(|&right| of_a.iter().map(move |&left| (left, right)));
                sums.iter_mut().zip(pairs).for_each(|(sum, (left, right))| *sum = left.fma(right, *sum));
            }
            sums
        });
        slabs.barrier();
        sums
    });

    // The sums move up a place in each round, so that the shader has one store and is quick to compile.
    let [alpha, beta] = [0, 1].map(|number| argument(argument::FACTORS + number, ty));
    repeat(b.word(sums.len() as u32), 1, &sums, |number, mut sums| {
        let in_square = [number & (SQUARE - 1), number >> u64::from(SQUARE.ilog2())];
        let place = [0, 1].map(|axis| tile[axis] + square[axis] + in_square[axis]);
        let old = result.load(place, result.holds(place) & !beta.feq(0));
        let new = rounded(output, alpha.fma(sums[0], beta.fmul(old)));
        result.access(Action::Store, place, result.holds(place), &[new]);
        sums.rotate_left(1);
        sums
    });
    b.end(End::Finish);
}

/// Counts from 0 to below `end`, which is at least 1. Each round turns the carried values into the next round's.
fn repeat<'b>(
    end: Term<'b>,
    step: u64,
    carried: &[Term<'b>],
    round: impl FnOnce(Term<'b>, Vec<Term<'b>>) -> Vec<Term<'b>>,
) -> Vec<Term<'b>> {
    let b = end.builder();
    let header = b.add_block(0);
    b.end(End::Goto(header));
    b.switch_to(header);
    let count = b.phi(Type::I32, false, false);
    let phis: Vec<_> = carried.iter().map(|value| b.phi(value.ty(), true, false)).collect();
    let results = round(count, phis.clone());
    b.set_incoming(count, &[b.word(0), count + step]);
    for ((phi, &first), &next) in phis.into_iter().zip(carried).zip(&results) {
        b.set_incoming(phi, &[first, next]);
    }
    let exit = b.add_block(0);
    b.end(End::Branch(end.like(step).lt_u(end - count).value(), header, exit));
    b.switch_to(exit);
    results
}

/// `None` for a product that the kernel cannot make.
pub(crate) fn launches<'k>(kernel: &'k Accelerated, gemm: &Gemm) -> Option<Vec<Offer<'k>>> {
    let [m, n, _] = gemm.lens;
    let threads_along_x = m.div_ceil(TILE as u32).checked_mul(THREADS as u32)?;
    let bits =
        |factor: f64| if gemm.input == Float::Double { factor.to_bits() } else { (factor as f32).to_bits().into() };
    let launch = |members: &[[u64; 3]]| {
        let first = members[0];
        let mut data = first.to_vec();
        data.extend(gemm.strides.as_flattened());
        data.extend(gemm.lens.map(u64::from));
        data.extend(gemm.factors.map(bits));
        data.extend(members.iter().flat_map(|member| [0, 1, 2].map(|at| member[at].wrapping_sub(first[at]))));
        let threads = [threads_along_x, n.div_ceil(TILE as u32), members.len() as u32];
        Offer { kernel, data, data_address: 0, code_base: 0, threads, block: [THREADS as u32, 1, 1] }
    };
    Some(gemm.members.chunks(MOST_MEMBERS).map(launch).collect())
}
