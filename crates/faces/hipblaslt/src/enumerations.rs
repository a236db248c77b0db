//! The meanings of hipBLASLt's enumerations.

use rukh_ffi::enumeration;
use rukh_math::Type;
use rukh_math::blas::FusedActivation as Activation;
use rukh_operand::{Status, refuse};
use std::ffi::c_int;

#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    ByColumns,
    ByRows,
    /// In tiles of 16 columns, within which so many rows of a column are adjacent.
    Tiled(usize),
}

#[derive(Clone, Copy, PartialEq)]
pub enum PointerMode {
    Host,
    Device,
    /// `alpha` has a value for each row, in device memory, and `beta` is the host's.
    AlphaVector,
}

/// The type of the sums, and those that the two inputs are rounded to first.
#[derive(Clone, Copy, PartialEq)]
pub struct Precision {
    pub sums: Type,
    pub inputs: [Option<Type>; 2],
}

const fn exact(sums: Type) -> Precision {
    Precision { sums, inputs: [None; 2] }
}

const fn rounded(a: Type, b: Type) -> Precision {
    Precision { sums: Type::F32, inputs: [Some(a), Some(b)] }
}

/// What the epilogue does with the vector of the bias.
#[derive(Clone, Copy, PartialEq)]
pub enum Bias {
    None,
    Added,
    SumOfResults,
    SumOfA,
    SumOfB,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Epilogue {
    /// The bounds of a clamp are not known yet.
    pub activation: Activation,
    pub bias: Bias,
    pub has_aux: bool,
}

const CLAMP: Activation = Activation::Clamp { least: 0.0, most: 0.0 };

const fn plain(activation: Activation, bias: Bias) -> Epilogue {
    Epilogue { activation, bias, has_aux: false }
}

const fn with_aux(activation: Activation, bias: Bias) -> Epilogue {
    Epilogue { activation, bias, has_aux: true }
}

enumeration! {
    /// `hipDataType`.
    pub DataType: Type {
        0 => Type::F32,
        1 => Type::F64,
        2 => Type::F16,
        3 => Type::I8,
        10 => Type::I32,
        14 => Type::Bf16,
        28 => Type::E4m3,
        29 => Type::E5m2,
        1000 => Type::E4m3Fnuz,
        1001 => Type::E5m2Fnuz,
    }

    /// `hipblasComputeType_t`. TF32 keeps all the bits of a single.
    pub ComputeType: Precision {
        0 => exact(Type::F16),
        2 => exact(Type::F32),
        4 => rounded(Type::F16, Type::F16),
        5 => rounded(Type::Bf16, Type::Bf16),
        6 => exact(Type::F32),
        7 => exact(Type::F64),
        9 => exact(Type::I32),
        100 => rounded(Type::E4m3Fnuz, Type::E4m3Fnuz),
        101 => rounded(Type::E5m2Fnuz, Type::E5m2Fnuz),
        102 => rounded(Type::E4m3Fnuz, Type::E5m2Fnuz),
        103 => rounded(Type::E5m2Fnuz, Type::E4m3Fnuz),
    }

    /// `hipblasOperation_t`: whether it transposes.
    pub Operation: bool { 111 => false, 112 => true, 113 => true }

    /// `hipblasLtOrder_t`.
    pub RawOrder: Order {
        0 => Order::ByColumns,
        1 => Order::ByRows,
        100 => Order::Tiled(16),
        101 => Order::Tiled(8),
        102 => Order::Tiled(4),
        103 => Order::Tiled(2),
    }

    /// `hipblasLtPointerMode_t`.
    pub RawPointerMode: PointerMode { 0 => PointerMode::Host, 1 => PointerMode::Device, 4 => PointerMode::AlphaVector }

    /// `hipblasLtMatmulMatrixScale_t`: whether each row of A, or column of B, has a scale of its own.
    pub ScaleMode: bool { 0 => false, 3 => true }

    /// `hipblasLtEpilogue_t`.
    pub RawEpilogue: Epilogue {
        1 => plain(Activation::None, Bias::None),
        2 => plain(Activation::Relu, Bias::None),
        4 => plain(Activation::None, Bias::Added),
        6 => plain(Activation::Relu, Bias::Added),
        32 => plain(Activation::Gelu, Bias::None),
        36 => plain(Activation::Gelu, Bias::Added),
        130 => with_aux(Activation::Relu, Bias::None),
        134 => with_aux(Activation::Relu, Bias::Added),
        160 => with_aux(Activation::Gelu, Bias::None),
        164 => with_aux(Activation::Gelu, Bias::Added),
        192 => with_aux(Activation::GeluGradient, Bias::None),
        208 => with_aux(Activation::GeluGradient, Bias::SumOfResults),
        256 => plain(Activation::None, Bias::SumOfA),
        512 => plain(Activation::None, Bias::SumOfB),
        65536 => plain(Activation::Swish, Bias::None),
        65540 => plain(Activation::Swish, Bias::Added),
        131072 => plain(CLAMP, Bias::None),
        131076 => plain(CLAMP, Bias::Added),
        131200 => with_aux(CLAMP, Bias::None),
        131204 => with_aux(CLAMP, Bias::Added),
        262144 => plain(Activation::Sigmoid, Bias::None),
        262148 => plain(Activation::Sigmoid, Bias::Added),
    }
}

pub fn data_type(name: &str, raw: c_int) -> Status<Type> {
    DataType(raw).get().ok_or_else(|| refuse!(Unsupported, "the type of {name} is {raw}, which is not supported"))
}
