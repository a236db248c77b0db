//! The ways to give an instance its problems: by descriptors, or by sizes and objects; one, or a vector of each.

use super::instance::{GROUPED, Instance, SINGLE, State};
use super::values::{OBJECTS, fields_of};
use crate::context::Face;
use crate::enumerations::{ComputeType, DataType, Operation};
use crate::fields::{Field, Fields};
use crate::matmul::describe;
use crate::problem::Problem;
use rukh_ffi::cxx::Vector;
use rukh_ffi::{In, Out, export};
use rukh_operand::{Status, decode, ensure, get, put, refuse};
use rukh_runtime::{Address, Handle};

const OF_EPILOGUE: &[Field] = &[
    Field::Epilogue,
    Field::BiasType,
    Field::AuxType,
    Field::AuxLeading,
    Field::AuxStride,
    Field::ScaleModeA,
    Field::ScaleModeB,
    Field::FirstArgument,
    Field::SecondArgument,
];
const OF_PROBLEM_TYPE: &[Field] = &[Field::OnA, Field::OnB, Field::ComputeType];

/// The sizes of one problem.
#[derive(Clone, Copy)]
struct Sizes {
    m: i64,
    n: i64,
    k: i64,
    count: i64,
    /// The leading dimensions and the strides of A, B, C and D, unless they are packed.
    spacing: Option<[[i64; 4]; 2]>,
}

fn by_sizes(sizes: Sizes, epilogue: &Fields, inputs: &Fields, problem_type: &Fields) -> Status<Problem> {
    let Sizes { m, n, k, count, spacing } = sizes;
    let stored = |field, lens: [i64; 2]| -> Status<_> {
        let is_transposed = decode!("an operation", Operation(problem_type.int(field)))?;
        Ok(if is_transposed { [lens[1], lens[0]] } else { lens })
    };
    let shapes = [stored(Field::OnA, [m, k])?, stored(Field::OnB, [k, n])?, [m, n], [m, n]];
    let packed = [shapes.map(|[rows, _]| rows), shapes.map(|[rows, columns]| rows.saturating_mul(columns))];
    let [leading, strides] = spacing.unwrap_or(packed);
    let types = [Field::TypeA, Field::TypeB, Field::TypeC, Field::TypeD].map(|field| problem_type.bits(field));
    let orders = [problem_type.bits(Field::OrderA), problem_type.bits(Field::OrderB), 0, 0];
    let layouts = std::array::from_fn(|index| {
        Fields::default()
            .with(Field::Type, types[index])
            .with(Field::Order, orders[index])
            .with(Field::Rows, shapes[index][0] as u64)
            .with(Field::Columns, shapes[index][1] as u64)
            .with(Field::Leading, leading[index] as u64)
            .with(Field::BatchCount, count as u64)
            .with(Field::BatchStride, strides[index] as u64)
    });
    let scale_type = DataType::of(decode!("typeCompute", ComputeType(problem_type.int(Field::ComputeType)))?.sums);
    let operation = inputs
        .taking(epilogue, OF_EPILOGUE)
        .taking(problem_type, OF_PROBLEM_TYPE)
        .with(Field::ScaleType, scale_type.unwrap_or_default().0 as u64);
    #[allow(unsafe_code, reason = "the object keeps the program's pointers as numbers")]
    // SAFETY: the program vouches for the pointers to its factors until it has set the problem.
    let [alpha, beta] = [Field::Alpha, Field::Beta].map(|field| unsafe { In::new(inputs.bits(field) as *const u8) });
    Problem::new(operation, layouts)?.with_factors(alpha, beta)
}

/// Without a type, the instance keeps its own.
fn set_by_sizes(this: In<Instance>, all: &[(Sizes, [Fields; 2])], problem_type: Option<In<Handle>>) -> Status {
    let state = Instance::state(this)?;
    let own = state.lock().problem_type;
    let problem_type = problem_type.map_or(Ok(own), |object| fields_of("problemtype", object))?;
    let problem =
        |(sizes, [epilogue, inputs]): &(Sizes, [Fields; 2])| by_sizes(*sizes, epilogue, inputs, &problem_type);
    *state.lock() = State { problem_type, problems: all.iter().map(problem).collect::<Status<_>>()? };
    Ok(())
}

fn set_one(this: In<Instance>, sizes: Sizes, objects: [In<Handle>; 2], problem_type: Option<In<Handle>>) -> Status {
    let objects = [fields_of("epilogue", objects[0])?, fields_of("inputs", objects[1])?];
    set_by_sizes(this, &[(sizes, objects)], problem_type)
}

/// The vectors of a group, each of which must have at least `len` elements.
fn lists<T: Copy>(vectors: &[In<Vector<T>>], len: usize) -> Status<Vec<Vec<T>>> {
    let list = |vector: &In<Vector<T>>| {
        let list = vector.elements().map_err(|_| refuse!(Pointer, "a vector is null"))?;
        ensure!(list.len() >= len, Size, "a vector has {} elements, and the group has {len} problems", list.len());
        Ok(list)
    };
    vectors.iter().map(list).collect()
}

/// `numbers` has `m`, `n`, `k` and the count, and may go on with the leading dimensions and the strides.
fn set_group(
    this: In<Instance>,
    numbers: &[In<Vector<i64>>],
    objects: [In<Vector<Handle>>; 2],
    problem_type: Option<In<Handle>>,
) -> Status {
    let len = lists(&numbers[..1], 0)?[0].len();
    let numbers = lists(numbers, len)?;
    let epilogues = lists(&objects[..1], 1)?.remove(0);
    let inputs = lists(&objects[1..], len)?.remove(0);
    let problem = |index: usize| {
        let own: Vec<i64> = numbers.iter().map(|list| list[index]).collect();
        let spacing = own[4..].as_chunks::<4>().0.try_into().ok();
        let sizes = Sizes { m: own[0], n: own[1], k: own[2], count: own[3], spacing };
        // The last epilogue serves the rest of the group.
        let epilogue = OBJECTS.get("epilogue", epilogues[index.min(epilogues.len() - 1)])?;
        Ok((sizes, [epilogue, OBJECTS.get("inputs", inputs[index])?]))
    };
    set_by_sizes(this, &(0..len).map(problem).collect::<Status<Vec<_>>>()?, problem_type)
}

/// What `hipblasLtMatmul` takes.
struct Described {
    operation: Handle,
    factors: [In<u8>; 2],
    matrices: [Address; 4],
    layouts: [Handle; 4],
}

fn set_described(this: In<Instance>, all: impl Iterator<Item = Described>) -> Status {
    let handle = get("this", this, 0)?.handle;
    let problem = |Described { operation, factors: [alpha, beta], matrices, layouts }| {
        Ok(describe(handle, operation, layouts)?.with_factors(alpha, beta)?.with_addresses(matrices))
    };
    let problems = all.map(problem).collect::<Status<_>>()?;
    Instance::state(this)?.lock().problems = problems;
    Ok(())
}

fn set_described_group(
    this: In<Instance>,
    operations: In<Vector<Handle>>,
    factors: [In<Vector<In<u8>>>; 2],
    matrices: [In<Vector<Address>>; 4],
    layouts: [In<Vector<Handle>>; 4],
) -> Status {
    let operations = lists(&[operations], 0)?.remove(0);
    let factors = lists(&factors, operations.len())?;
    let matrices = lists(&matrices, operations.len())?;
    let layouts = lists(&layouts, operations.len())?;
    let described = |(index, operation): (usize, Handle)| Described {
        operation,
        factors: std::array::from_fn(|which| factors[which][index]),
        matrices: std::array::from_fn(|which| matrices[which][index]),
        layouts: std::array::from_fn(|which| layouts[which][index]),
    };
    set_described(this, operations.into_iter().enumerate().map(described))
}

/// Exports a `setProblem`, and the constructor that takes the same arguments.
macro_rules! with_constructor {
    ($set:ident, $new:ident, $kind:expr, |$this:ident| ($($argument:ident: $ty:ty),* $(,)?) $body:block) => {
        export!(
            fn $set($this: In<Instance>, $($argument: $ty),*) -> Status $body

            fn $new(object: Out<Instance>, handle: Handle, $($argument: $ty),*) -> Status {
                put("this", &object, Instance::new(handle, $kind, Fields::default()))?;
                let $this = object.read_only();
                $body
            }
        );
    };
}

with_constructor!(gemm_set_described, gemm_new_described, SINGLE, |this| (
    operation: Handle,
    alpha: In<u8>,
    a: Address,
    a_layout: Handle,
    b: Address,
    b_layout: Handle,
    beta: In<u8>,
    c: Address,
    c_layout: Handle,
    d: Address,
    d_layout: Handle,
) {
    let layouts = [a_layout, b_layout, c_layout, d_layout];
    set_described(this, [Described { operation, factors: [alpha, beta], matrices: [a, b, c, d], layouts }].into_iter())
});

with_constructor!(grouped_set_described, grouped_new_described, GROUPED, |this| (
    operations: In<Vector<Handle>>,
    alpha: In<Vector<In<u8>>>,
    a: In<Vector<Address>>,
    a_layouts: In<Vector<Handle>>,
    b: In<Vector<Address>>,
    b_layouts: In<Vector<Handle>>,
    beta: In<Vector<In<u8>>>,
    c: In<Vector<Address>>,
    c_layouts: In<Vector<Handle>>,
    d: In<Vector<Address>>,
    d_layouts: In<Vector<Handle>>,
) {
    set_described_group(this, operations, [alpha, beta], [a, b, c, d], [a_layouts, b_layouts, c_layouts, d_layouts])
});

type Numbers = In<Vector<i64>>;

export!(
    fn gemm_set_packed(
        this: In<Instance>,
        m: i64,
        n: i64,
        k: i64,
        count: i64,
        epilogue: In<Handle>,
        inputs: In<Handle>,
    ) -> Status {
        ensure!(m != 0 && n != 0, Size, "m or n is 0");
        set_one(this, Sizes { m, n, k, count, spacing: None }, [epilogue, inputs], None)
    }

    fn gemm_set_spaced(
        this: In<Instance>,
        m: i64,
        n: i64,
        k: i64,
        count: i64,
        lda: i64,
        ldb: i64,
        ldc: i64,
        ldd: i64,
        a_stride: i64,
        b_stride: i64,
        c_stride: i64,
        d_stride: i64,
        epilogue: In<Handle>,
        inputs: In<Handle>,
        problem_type: In<Handle>,
    ) -> Status {
        let spacing = Some([[lda, ldb, ldc, ldd], [a_stride, b_stride, c_stride, d_stride]]);
        set_one(this, Sizes { m, n, k, count, spacing }, [epilogue, inputs], Some(problem_type))
    }

    fn grouped_set_packed(
        this: In<Instance>,
        m: Numbers,
        n: Numbers,
        k: Numbers,
        counts: Numbers,
        epilogues: In<Vector<Handle>>,
        inputs: In<Vector<Handle>>,
    ) -> Status {
        set_group(this, &[m, n, k, counts], [epilogues, inputs], None)
    }

    fn grouped_set_spaced(
        this: In<Instance>,
        m: Numbers,
        n: Numbers,
        k: Numbers,
        counts: Numbers,
        lda: Numbers,
        ldb: Numbers,
        ldc: Numbers,
        ldd: Numbers,
        a_strides: Numbers,
        b_strides: Numbers,
        c_strides: Numbers,
        d_strides: Numbers,
        epilogues: In<Vector<Handle>>,
        inputs: In<Vector<Handle>>,
        problem_type: In<Handle>,
    ) -> Status {
        let numbers = [m, n, k, counts, lda, ldb, ldc, ldd, a_strides, b_strides, c_strides, d_strides];
        set_group(this, &numbers, [epilogues, inputs], Some(problem_type))
    }
);
