//! The calls of HIP and MIOpen that the driver makes.
#![allow(unsafe_code, reason = "it calls C functions that it looks up by name")]

use crate::data::{Precision, TensorShape};
use crate::layer::{Direction, Layer};
use anyhow::{Context, Result, ensure};
use libloading::Library;
use std::ffi::{CStr, c_char, c_int};
use std::path::Path;

pub struct Api {
    hip: Library,
    miopen: Library,
}

/// A handle, a descriptor or a device's address. The process is short, so none is given back.
type Opaque = usize;

/// Calls a function that returns a status. The arguments' types are its signature.
macro_rules! call {
    ($api:expr, $name:expr $(, $argument:expr => $ty:ty)*) => {{
        let api: &Api = $api;
        let name: &str = &$name;
        let library = if name.starts_with("hip") { &api.hip } else { &api.miopen };
        // SAFETY: the signature is the header's, and each pointer is to a live value of the size that the call uses.
        let status = unsafe {
            let function = library.get::<unsafe extern "C" fn($($ty),*) -> c_int>(name.as_bytes())?;
            function($($argument),*)
        };
        api.check(name, status)
    }};
}

const ONE: *const f32 = &1.0;
const ZERO: *const f32 = &0.0;

#[derive(Clone, Copy)]
pub struct Tensor {
    pub descriptor: Opaque,
    pub address: Opaque,
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Performance {
    algorithm: c_int,
    milliseconds: f32,
    workspace: usize,
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Solution {
    pub milliseconds: f32,
    pub workspace: usize,
    pub id: u64,
    pub algorithm: c_int,
}

fn ints(values: &[usize]) -> Vec<c_int> {
    values.iter().map(|&value| value as c_int).collect()
}

impl Api {
    pub fn load(directory: &Path) -> Result<Self> {
        // SAFETY: these libraries run nothing when they load that needs care.
        let load =
            |name: &str| unsafe { Library::new(directory.join(name)) }.with_context(|| format!("cannot load {name}"));
        Ok(Self { hip: load("libamdhip64.so.6")?, miopen: load("libMIOpen.so.1")? })
    }

    fn check(&self, function: &str, status: c_int) -> Result<()> {
        let (library, name) = if function.starts_with("hip") {
            (&self.hip, "hipGetErrorName")
        } else {
            (&self.miopen, "miopenGetErrorString")
        };
        // SAFETY: both functions take a status, and return a static text.
        let describe = || unsafe {
            anyhow::Ok(CStr::from_ptr(library.get::<extern "C" fn(c_int) -> *const c_char>(name.as_bytes())?(status)))
        };
        ensure!(status == 0, "{function} FAILED with {}", describe()?.to_string_lossy());
        Ok(())
    }

    pub fn version(&self) -> Result<String> {
        let [mut major, mut minor, mut patch] = [0usize; 3];
        call!(self, "miopenGetVersion", &mut major => *mut usize, &mut minor => *mut usize, &mut patch => *mut usize)?;
        Ok(format!("MIOpen (version: {major}.{minor}.{patch})"))
    }

    fn create(&self, function: &str) -> Result<Opaque> {
        let mut created = 0;
        call!(self, function, &mut created => *mut Opaque).map(|()| created)
    }

    pub fn allocate(&self, size: usize) -> Result<Opaque> {
        let mut address = 0;
        call!(self, "hipMalloc", &mut address => *mut Opaque, size => usize)
            .with_context(|| format!("cannot allocate {size} bytes"))?;
        Ok(address)
    }

    pub fn upload(&self, address: Opaque, bytes: &[u8]) -> Result<()> {
        call!(self, "hipMemcpyHtoD", address => Opaque, bytes.as_ptr() => *const u8, bytes.len() => usize)
    }

    pub fn download(&self, address: Opaque, bytes: &mut [u8]) -> Result<()> {
        call!(self, "hipMemcpyDtoH", bytes.as_mut_ptr() => *mut u8, address => Opaque, bytes.len() => usize)
    }

    /// With NaN in every type, so that a value that is never written cannot verify.
    pub fn poison(&self, address: Opaque, size: usize) -> Result<()> {
        call!(self, "hipMemset", address => Opaque, 0xff => c_int, size => usize)
    }

    pub fn describe(&self, layout: &TensorShape) -> Result<Opaque> {
        let ty = match layout.precision {
            Precision::Half => 0,
            Precision::Single => 1,
            Precision::Brain => 5,
        };
        let descriptor = self.create("miopenCreateTensorDescriptor")?;
        call!(
            self,
            "miopenSetTensorDescriptorV2",
            descriptor => Opaque,
            ty => c_int,
            layout.lens.len() as c_int => c_int,
            layout.lens.as_ptr() => *const usize,
            layout.strides.as_ptr() => *const usize
        )?;
        Ok(descriptor)
    }
}

/// A handle, and a convolution's descriptor.
pub struct Convolution<'a> {
    api: &'a Api,
    handle: Opaque,
    descriptor: Opaque,
}

impl Direction {
    fn name(self) -> &'static str {
        match self {
            Self::Forward => "Forward",
            Self::Data => "BackwardData",
            Self::Weights => "BackwardWeights",
        }
    }

    /// `[x, w, y]` in the order of the queries and of immediate mode.
    fn asked(self, tensors: [Tensor; 3]) -> [Tensor; 3] {
        if self == Self::Forward { [1, 0, 2] } else { self.tensors() }.map(|at| tensors[at])
    }
}

impl<'a> Convolution<'a> {
    pub fn new(api: &'a Api, layer: &Layer, is_timed: bool) -> Result<Self> {
        let handle = api.create("miopenCreate")?;
        let descriptor = api.create("miopenCreateConvolutionDescriptor")?;
        let [pads, strides, dilations, output_pads] =
            [&layer.pads, &layer.strides, &layer.dilations, &layer.output_pads].map(|list| ints(list));
        let count = pads.len() as c_int;
        call!(api, "miopenEnableProfiling", handle => Opaque, is_timed => bool)?;
        call!(
            api,
            "miopenInitConvolutionNdDescriptor",
            descriptor => Opaque,
            count => c_int,
            pads.as_ptr() => *const c_int,
            strides.as_ptr() => *const c_int,
            dilations.as_ptr() => *const c_int,
            layer.is_transposed.into() => c_int
        )?;
        call!(api, "miopenSetConvolutionGroupCount", descriptor => Opaque, layer.groups as c_int => c_int)?;
        call!(
            api,
            "miopenSetTransposeConvNdOutputPadding",
            descriptor => Opaque,
            count => c_int,
            output_pads.as_ptr() => *const c_int
        )?;
        Ok(Self { api, handle, descriptor })
    }

    pub fn output_lens(&self, x: Opaque, w: Opaque) -> Result<Vec<usize>> {
        let mut count = 0;
        let mut lens = [0; 5];
        call!(
            self.api,
            "miopenGetConvolutionNdForwardOutputDim",
            self.descriptor => Opaque,
            x => Opaque,
            w => Opaque,
            &mut count => *mut c_int,
            lens.as_mut_ptr() => *mut c_int
        )?;
        Ok(lens.iter().take(count as usize).map(|&len| len as usize).collect())
    }

    /// The solutions of immediate mode, the likely quickest first.
    pub fn solutions(&self, direction: Direction, tensors: [Tensor; 3]) -> Result<Vec<Solution>> {
        let [a, b, c] = direction.asked(tensors);
        let mut count = 0;
        let mut solutions = vec![Solution::default(); 64];
        call!(
            self.api,
            format!("miopenConvolution{}GetSolution", direction.name()),
            self.handle => Opaque,
            a.descriptor => Opaque,
            b.descriptor => Opaque,
            self.descriptor => Opaque,
            c.descriptor => Opaque,
            solutions.len() => usize,
            &mut count => *mut usize,
            solutions.as_mut_ptr() => *mut Solution
        )?;
        solutions.truncate(count);
        Ok(solutions)
    }

    /// An address and a size.
    pub fn workspace(&self, direction: Direction, tensors: [Tensor; 3]) -> Result<(Opaque, usize)> {
        let [a, b, c] = direction.asked(tensors);
        let mut size = 0;
        call!(
            self.api,
            format!("miopenConvolution{}GetWorkSpaceSize", direction.name()),
            self.handle => Opaque,
            a.descriptor => Opaque,
            b.descriptor => Opaque,
            self.descriptor => Opaque,
            c.descriptor => Opaque,
            &mut size => *mut usize
        )?;
        Ok((self.api.allocate(size)?, size))
    }

    /// The quickest algorithm.
    pub fn find(
        &self,
        direction: Direction,
        tensors: [Tensor; 3],
        workspace: (Opaque, usize),
        is_exhaustive: bool,
    ) -> Result<c_int> {
        let [a, b, c] = direction.tensors().map(|at| tensors[at]);
        let mut count = 0;
        let mut best = Performance::default();
        call!(
            self.api,
            format!("miopenFindConvolution{}Algorithm", direction.name()),
            self.handle => Opaque,
            a.descriptor => Opaque,
            a.address => Opaque,
            b.descriptor => Opaque,
            b.address => Opaque,
            self.descriptor => Opaque,
            c.descriptor => Opaque,
            c.address => Opaque,
            1 => c_int,
            &mut count => *mut c_int,
            &mut best => *mut Performance,
            workspace.0 => Opaque,
            workspace.1 => usize,
            is_exhaustive => bool
        )?;
        ensure!(count == 1, "Find has no algorithm");
        Ok(best.algorithm)
    }

    pub fn run(
        &self,
        direction: Direction,
        tensors: [Tensor; 3],
        workspace: (Opaque, usize),
        algorithm: c_int,
    ) -> Result<()> {
        let [a, b, c] = direction.tensors().map(|at| tensors[at]);
        call!(
            self.api,
            format!("miopenConvolution{}", direction.name()),
            self.handle => Opaque,
            ONE => *const f32,
            a.descriptor => Opaque,
            a.address => Opaque,
            b.descriptor => Opaque,
            b.address => Opaque,
            self.descriptor => Opaque,
            algorithm => c_int,
            ZERO => *const f32,
            c.descriptor => Opaque,
            c.address => Opaque,
            workspace.0 => Opaque,
            workspace.1 => usize
        )
    }

    pub fn run_immediately(
        &self,
        direction: Direction,
        tensors: [Tensor; 3],
        workspace: (Opaque, usize),
        id: u64,
    ) -> Result<()> {
        let [a, b, c] = direction.asked(tensors);
        call!(
            self.api,
            format!("miopenConvolution{}Immediate", direction.name()),
            self.handle => Opaque,
            a.descriptor => Opaque,
            a.address => Opaque,
            b.descriptor => Opaque,
            b.address => Opaque,
            self.descriptor => Opaque,
            c.descriptor => Opaque,
            c.address => Opaque,
            workspace.0 => Opaque,
            workspace.1 => usize,
            id => u64
        )
    }

    /// Adds the bias `from` to the output `to`, or sums the gradient `from` into the bias's.
    pub fn bias(&self, is_forward: bool, from: Tensor, to: Tensor) -> Result<()> {
        call!(
            self.api,
            if is_forward { "miopenConvolutionForwardBias" } else { "miopenConvolutionBackwardBias" },
            self.handle => Opaque,
            ONE => *const f32,
            from.descriptor => Opaque,
            from.address => Opaque,
            ZERO => *const f32,
            to.descriptor => Opaque,
            to.address => Opaque
        )
    }

    /// Of the last call.
    pub fn milliseconds(&self) -> Result<f64> {
        let mut milliseconds = 0.0;
        call!(self.api, "miopenGetKernelTime", self.handle => Opaque, &mut milliseconds => *mut f32)
            .map(|()| f64::from(milliseconds))
    }
}
