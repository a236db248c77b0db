//! `C = alpha × op(A) + beta × op(B)`, from any order to any other.

use crate::context::{self, Face};
use crate::descriptors::{LAYOUTS, TRANSFORMS};
use crate::enumerations::{Operation, RawPointerMode, data_type};
use crate::fields::Field;
use crate::problem::{Factor, Matrix};
use crate::work::Scalar;
use rukh_dnn::layers::map;
use rukh_ffi::{In, export};
use rukh_math::Blend;
use rukh_operand::{Operand, Queue, Status, at_least, decode, ensure};
use rukh_runtime::{Address, Handle};

export!(
    fn hipblasLtMatrixTransform(
        handle: Handle,
        transform: Handle,
        alpha: In<u8>,
        a: Address,
        a_layout: Handle,
        beta: In<u8>,
        b: Address,
        b_layout: Handle,
        c: Address,
        c_layout: Handle,
        stream: Handle,
    ) -> Status {
        context::require(handle)?;
        let transform = TRANSFORMS.get(transform)?;
        let queue = Queue::new(stream)?;
        let mode = decode!("POINTER_MODE", RawPointerMode(transform.int(Field::PointerMode)))?;
        let scale_type = data_type("the scales", transform.int(Field::ScaleType))?;
        let has_layout = |matrix: Address, layout: Handle| matrix.is_null() || layout != Handle::NULL;
        let has_input = a_layout != Handle::NULL || b_layout != Handle::NULL;
        let is_described = has_input && has_layout(a, a_layout) && has_layout(b, b_layout) && c_layout != Handle::NULL;
        ensure!(is_described, Pointer, "the layout of a matrix is null");
        let layout = LAYOUTS.all.get("Cdesc", c_layout)?;
        let count = at_least("the batch count", layout.int(Field::BatchCount), 1)?;
        let lens = [count, layout.size(Field::Rows)?, layout.size(Field::Columns)?];
        let result = Matrix::new("C", &layout, false)?;
        result.require_distinct(lens)?;

        // A matrix that is null counts as 0, and a factor that is null as 1.
        let term = |names: [&'static str; 2], factor: In<u8>, address: Address, layout, operation| -> Status<_> {
            let factor =
                if factor.is_null() { Factor::Known(1.0) } else { Factor::new(names[0], mode, scale_type, factor)? };
            let factor = Scalar::new(queue.device(), names[0], scale_type, factor)?;
            if address.is_null() || factor.is_zero() {
                return Ok((Scalar::Known(0.0), Operand::placeholder(result.ty, &lens)));
            }
            let is_transposed = decode!("the operation", Operation(transform.int(operation)))?;
            let matrix = Matrix::new(names[1], &LAYOUTS.get(layout)?, is_transposed)?;
            matrix.require_untiled()?;
            Ok((factor, matrix.operand(queue.device(), address, lens)?))
        };
        let (alpha, a) = term(["alpha", "A"], alpha, a, a_layout, Field::OnA)?;
        let (beta, b) = term(["beta", "B"], beta, b, b_layout, Field::OnB)?;
        let c = result.operand(queue.device(), c, lens)?;
        queue.run(4.0 * c.count(), move |team| {
            let alpha = alpha.get();
            let beta = beta.get();
            map(team, [a.tensor(), b.tensor()], c.tensor(), Blend::REPLACE, |[a, b]: [f64; 2]| alpha * a + beta * b);
        })
    }
);
