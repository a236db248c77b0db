//! The functions that list algorithms and ask about them.

use crate::algorithm::{self, Algorithm, Suggestion};
use crate::context::{self, Face};
use crate::enumerations::{ComputeType, DataType, data_type};
use crate::matmul::describe;
use rukh_ffi::cxx::Vector;
use rukh_ffi::{In, Out, Value, export};
use rukh_operand::{Status, decode, ensure, put, refuse};
use rukh_runtime::Handle;
use std::ffi::c_int;

pub fn suggest(to: &Out<Vector<Suggestion>>, indices: &[c_int]) -> Status {
    let suggestions: Vec<_> = indices.iter().copied().map(Suggestion::new).collect();
    to.assign(&suggestions).map_err(|_| refuse!(Pointer, "heuristicResults is null"))
}

export!(
    fn all_algorithms(
        handle: Handle,
        _kind: c_int,
        _on_a: c_int,
        _on_b: c_int,
        a_type: DataType,
        b_type: DataType,
        c_type: DataType,
        d_type: DataType,
        compute_type: ComputeType,
        suggestions: Out<Vector<Suggestion>>,
    ) -> Status {
        context::require(handle)?;
        for (name, ty) in [("A", a_type), ("B", b_type), ("C", c_type), ("D", d_type)] {
            data_type(name, ty.0)?;
        }
        decode!("typeCompute", compute_type)?;
        suggest(&suggestions, &[0])
    }

    /// As in AMD's library, the indices that exist are answered even if others are refused.
    fn algorithms_by_index(handle: Handle, indices: In<Vector<c_int>>, suggestions: Out<Vector<Suggestion>>) -> Status {
        context::require(handle)?;
        let indices = indices.elements().map_err(|_| refuse!(Pointer, "algoIndex is null"))?;
        let known: Vec<_> = indices.iter().copied().filter(|index| algorithm::INDICES.contains(index)).collect();
        suggest(&suggestions, &known)?;
        ensure!(known == indices, Value, "an index is not in {:?}", algorithm::INDICES);
        Ok(())
    }

    fn index_of_algorithm(algorithm: In<Algorithm>) -> Value<c_int> {
        Value(algorithm.get().map_or(-1, |algorithm| algorithm.index.max(-1)))
    }

    fn is_algorithm_supported(
        handle: Handle,
        operation: Handle,
        _alpha: In<u8>,
        a_layout: Handle,
        b_layout: Handle,
        _beta: In<u8>,
        c_layout: Handle,
        d_layout: Handle,
        _algorithm: In<Algorithm>,
        workspace_size: Out<usize>,
    ) -> Status {
        describe(handle, operation, [a_layout, b_layout, c_layout, d_layout])?;
        put("workspaceSizeInBytes", &workspace_size, 0)
    }

    /// Whether an algorithm was tuned for just this problem, which rukh's never is.
    fn is_tuned() -> Value<c_int> {
        Value(0)
    }
);

#[cfg(target_arch = "x86_64")]
export!(
    /// It is the name of the solution and of its kernel, whatever else the caller passes.
    fn algorithm_name(result: Out<rukh_ffi::cxx::Text>) -> Value<u64> {
        Value(result.construct(algorithm::NAME).map_or(0, |()| result.address()))
    }

    fn kind_name(result: Out<rukh_ffi::cxx::Text>, kind: c_int) -> Value<u64> {
        let name = if kind == super::instance::GROUPED { "grouped gemm" } else { "gemm" };
        Value(result.construct(name).map_or(0, |()| result.address()))
    }
);
