//! A product as a program describes it, checked but for its pointers.

use crate::enumerations::{
    Bias, ComputeType, Epilogue, Operation, Order, PointerMode, RawEpilogue, RawOrder, RawPointerMode, ScaleMode,
    data_type,
};
use crate::fields::{Field, Fields, NO_TYPE};
use rukh_device::Device;
use rukh_ffi::In;
use rukh_math::Type;
use rukh_math::blas::FusedActivation;
use rukh_operand::{Operand, Status, decode, ensure, host_values, refuse};
use rukh_runtime::Address;

/// The columns of a tile of [`Order::Tiled`], and how many of its short runs of rows follow each other.
const TILE_COLUMNS: usize = 16;
const TILE_RUNS: usize = 4;

/// A batch of matrices.
#[derive(Clone, Copy)]
pub struct Matrix {
    pub name: &'static str,
    pub ty: Type,
    pub order: Order,
    pub is_transposed: bool,
    pub leading: usize,
    pub stride: usize,
}

impl Matrix {
    pub fn new(name: &'static str, layout: &Fields, is_transposed: bool) -> Status<Self> {
        Ok(Self {
            name,
            ty: data_type(name, layout.int(Field::Type))?,
            order: decode!(format_args!("the order of {name}"), RawOrder(layout.int(Field::Order)))?,
            is_transposed,
            leading: layout.size(Field::Leading)?,
            stride: layout.size(Field::BatchStride)?,
        })
    }

    /// `lens` are those of the batch, and of a matrix after its operation. A tiled one has each of its axes cut in two.
    pub fn operand(&self, device: &Device, address: Address, lens: [usize; 3]) -> Status<Operand> {
        let [count, rows, columns] = if self.is_transposed { [lens[0], lens[2], lens[1]] } else { lens };
        // Each has a length and a stride.
        let mut axes = match self.order {
            Order::ByColumns => vec![(rows, 1), (columns, self.leading)],
            Order::ByRows => vec![(rows, self.leading), (columns, 1)],
            Order::Tiled(run) => vec![
                (rows.div_ceil(run), run * TILE_COLUMNS),
                (run, 1),
                (columns.div_ceil(TILE_COLUMNS), rows.next_multiple_of(run * TILE_RUNS).saturating_mul(TILE_COLUMNS)),
                (TILE_COLUMNS, run),
            ],
        };
        if self.is_transposed {
            let half = axes.len() / 2;
            axes.rotate_left(half);
        }
        let (lens, strides): (Vec<_>, Vec<_>) = [(count, self.stride)].into_iter().chain(axes).unzip();
        Operand::new(device, self.name, address, self.ty, &lens, &strides)
    }

    pub fn require_untiled(&self) -> Status {
        ensure!(!matches!(self.order, Order::Tiled(_)), Unsupported, "{} cannot have a tiled order", self.name);
        Ok(())
    }

    /// For a result, no two elements of which may be one.
    pub fn require_distinct(&self, [count, rows, columns]: [usize; 3]) -> Status {
        let Self { name, leading, stride, .. } = *self;
        let [inner, outer] = if self.order == Order::ByRows { [columns, rows] } else { [rows, columns] };
        ensure!(
            outer <= 1 || leading >= inner,
            Size,
            "the leading dimension of {name} is {leading}, less than {inner}"
        );
        ensure!(count == 1 || stride > 0 || rows * columns == 0, Size, "{name} has {count} matrices, and no stride");
        self.require_untiled()
    }
}

/// `alpha` or `beta`.
#[derive(Clone, Copy)]
pub enum Factor {
    Known(f64),
    /// In device memory.
    Stored(Address),
}

impl Factor {
    pub fn new(name: &str, mode: PointerMode, ty: Type, pointer: In<u8>) -> Status<Self> {
        Ok(match mode {
            PointerMode::Device => Self::Stored(Address(pointer.address())),
            _ => Self::Known(host_values(name, pointer, ty, 1)?[0]),
        })
    }
}

#[derive(Clone, Copy)]
pub struct Problem {
    /// It also has the addresses of the matrices.
    pub operation: Fields,
    pub count: usize,
    pub m: usize,
    pub n: usize,
    pub k: usize,
    /// A, B, C and D.
    pub matrices: [Matrix; 4],
    pub aux: Matrix,
    pub sums: Type,
    pub scale_type: Type,
    /// That of `alpha` and `beta`.
    pub factor_type: Type,
    pub bias_type: Type,
    /// What A and B are rounded to.
    pub roundings: [Option<Type>; 2],
    /// Whether the scales of A and of B are vectors.
    pub has_scale_vectors: [bool; 2],
    pub epilogue: Epilogue,
    pub alpha: Factor,
    pub beta: Factor,
}

/// The type that the program chose, if it did.
fn chosen_type(name: &str, operation: &Fields, field: Field) -> Status<Option<Type>> {
    (operation.bits(field) != NO_TYPE).then(|| data_type(name, operation.int(field))).transpose()
}

fn scale_mode(operation: &Fields, field: Field) -> Status<bool> {
    let raw = operation.int(field);
    ScaleMode(raw).get().ok_or_else(|| refuse!(Unsupported, "the mode of scaling {raw}, by blocks, is not supported"))
}

impl Problem {
    /// As in AMD's library, D gives `m` and `n`, and A gives `k`. The factors start as 1 and 0.
    pub fn new(operation: Fields, layouts: [Fields; 4]) -> Status<Self> {
        let a = Matrix::new("A", &layouts[0], decode!("TRANSA", Operation(operation.int(Field::OnA)))?)?;
        let b = Matrix::new("B", &layouts[1], decode!("TRANSB", Operation(operation.int(Field::OnB)))?)?;
        let c = Matrix::new("C", &layouts[2], false)?;
        let d = Matrix::new("D", &layouts[3], false)?;
        let m = layouts[3].size(Field::Rows)?;
        let n = layouts[3].size(Field::Columns)?;
        let k = layouts[0].size(if a.is_transposed { Field::Rows } else { Field::Columns })?;
        let counts = layouts.map(|layout| layout.int(Field::BatchCount));
        ensure!(counts == [counts[0].max(1); 4], Size, "the batch counts are {counts:?}, and must be one number");
        let count = counts[0] as usize;
        c.require_untiled()?;
        d.require_distinct([count, m, n])?;

        let precision = decode!("computeType", ComputeType(operation.int(Field::ComputeType)))?;
        let is_suited = |input: &Matrix| match precision.sums {
            Type::I32 => input.ty == Type::I8,
            Type::F64 => input.ty == Type::F64 && !matches!(input.order, Order::Tiled(_)),
            _ => input.ty.fits_single(),
        };
        ensure!(is_suited(&a) && is_suited(&b), Unsupported, "the types of A and B do not suit the compute type");
        let rounding = |input: &Matrix, field, usual: Option<Type>| -> Status<Option<Type>> {
            let ty = chosen_type("an input of the product", &operation, field)?.or(usual);
            Ok(ty.filter(|ty| ty.size() < input.ty.size() && input.ty != Type::F64))
        };

        let mut epilogue = decode!("EPILOGUE", RawEpilogue(operation.int(Field::Epilogue)))?;
        if let FusedActivation::Clamp { least, most } = &mut epilogue.activation {
            *least = operation.float(Field::FirstArgument);
            *most = operation.float(Field::SecondArgument);
        }
        let sums_a_bias = !matches!(epilogue.bias, Bias::None | Bias::Added);
        ensure!(!sums_a_bias || count == 1, Unsupported, "the gradient of a bias takes no batch");
        if sums_a_bias {
            a.require_untiled()?;
            b.require_untiled()?;
        }
        let usual_bias_type = match (precision.sums, d.ty) {
            (Type::F32, _) if a.ty.size() > 1 && b.ty.size() > 1 && d.ty.size() > 1 => d.ty,
            (Type::F32, Type::F32 | Type::Bf16) => Type::Bf16,
            (Type::F32, _) => Type::F16,
            (sums, _) => sums,
        };
        let or_else = |size: usize, usual: usize| if size > 0 { size } else { usual };
        let leading = or_else(operation.size(Field::AuxLeading)?, m);
        let aux = Matrix {
            name: "the auxiliary matrix",
            ty: chosen_type("the auxiliary matrix", &operation, Field::AuxType)?.unwrap_or(d.ty),
            order: Order::ByColumns,
            is_transposed: false,
            leading,
            stride: or_else(operation.size(Field::AuxStride)?, leading.saturating_mul(n)),
        };
        if epilogue.has_aux {
            aux.require_distinct([count, m, n])?;
        }

        let scale_type = data_type("the scales", operation.int(Field::ScaleType))?;
        Ok(Self {
            operation,
            count,
            m,
            n,
            k,
            matrices: [a, b, c, d],
            aux,
            // Halves are summed as singles, and doubles hold the sums of bytes exactly.
            sums: if precision.sums.fits_single() { Type::F32 } else { Type::F64 },
            scale_type,
            factor_type: if precision.sums == Type::F16 { Type::F16 } else { scale_type },
            bias_type: chosen_type("the bias", &operation, Field::BiasType)?.unwrap_or(usual_bias_type),
            roundings: [
                rounding(&a, Field::InputTypeA, precision.inputs[0])?,
                rounding(&b, Field::InputTypeB, precision.inputs[1])?,
            ],
            has_scale_vectors: [scale_mode(&operation, Field::ScaleModeA)?, scale_mode(&operation, Field::ScaleModeB)?],
            epilogue,
            alpha: Factor::Known(1.0),
            beta: Factor::Known(0.0),
        })
    }

    /// Factors in the host's memory are read at once.
    pub fn with_factors(mut self, alpha: In<u8>, beta: In<u8>) -> Status<Self> {
        let mode = decode!("POINTER_MODE", RawPointerMode(self.operation.int(Field::PointerMode)))?;
        ensure!(!alpha.is_null(), Pointer, "alpha is null");
        if mode == PointerMode::AlphaVector {
            self.operation = self.operation.with(Field::AlphaVector, alpha.address());
        } else {
            self.alpha = Factor::new("alpha", mode, self.factor_type, alpha)?;
        }
        self.beta = Factor::new("beta", mode, self.factor_type, beta)?;
        Ok(self)
    }

    /// Those of A, B, C and D.
    pub fn with_addresses(mut self, addresses: [Address; 4]) -> Self {
        let fields = [Field::A, Field::B, Field::C, Field::D];
        self.operation = self.operation.with_all(fields.into_iter().zip(addresses.map(|address| address.0)));
        self
    }

    /// A rough guess at what one core needs.
    pub fn cycles(&self) -> f64 {
        let [count, m, n, k] = [self.count, self.m, self.n, self.k].map(|len| len as f64);
        count * (m * n * k / 16.0 + m * n + (m + n) * k / 4.0)
    }
}
