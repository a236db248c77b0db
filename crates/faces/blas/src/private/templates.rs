//! The templates whose arguments differ from those of their public routines, and the sizes of their workspaces.

use crate::arguments::{Count, Diagonal, Stride};
use crate::export::functions;
use crate::level1::updates;
use crate::level3::triangular;
use crate::operands::{Matrix, Scalar, Vector};
use crate::status::Face;
use rukh_ffi::{Constant, Out, export};
use rukh_operand::blas::context::Context;
use rukh_operand::blas::{C, D, ElementType, H, S, Triangle, Z};
use rukh_operand::{Status, ensure, put};
use std::ffi::c_int;

fn require_one_factor(stride_alpha: Stride) -> Status {
    ensure!(stride_alpha.0 == 0, Unsupported, "each member of the batch has a factor of its own");
    Ok(())
}

fn need_nothing(sizes: &[Out<usize>]) -> Status {
    sizes.iter().try_for_each(|size| put("a workspace's size", size, 0))
}

functions!(
    #[rocblas(templates: internal_sscal(S, S), internal_dscal(D, D), internal_cscal(C, C), internal_zscal(Z, Z))]
    #[rocblas(templates: internal_csscal(C, S), internal_zdscal(Z, D))]
    fn scal<const element: ElementType, const factor: ElementType>(
        handle: Context,
        n: i64,
        alpha: Scalar,
        stride_alpha: Stride,
        x: Vector,
        count: Count,
    ) -> Status {
        require_one_factor(stride_alpha)?;
        updates::scal(element, factor, handle, n, alpha, x, count)
    }

    #[rocblas(templates: internal_haxpy(H), internal_saxpy(S), internal_daxpy(D), internal_caxpy(C), internal_zaxpy(Z))]
    fn axpy<const element: ElementType>(
        handle: Context,
        n: i64,
        alpha: Scalar,
        stride_alpha: Stride,
        x: Vector,
        y: Vector,
        count: Count,
    ) -> Status {
        require_one_factor(stride_alpha)?;
        updates::axpy(element, handle, n, alpha, x, y, count)
    }

    #[rocblas(templates: internal_strtri(S), internal_dtrtri(D), internal_ctrtri(C), internal_ztrtri(Z))]
    fn trtri<const element: ElementType>(
        handle: Context,
        uplo: Triangle,
        diag: Diagonal,
        n: usize,
        a: Matrix,
        _sub_stride_a: Stride,
        inverse: Matrix,
        _sub_stride_inverse: Stride,
        count: Count,
        sub_batch_count: c_int,
    ) -> Status {
        ensure!(sub_batch_count == 1, Unsupported, "sub_batch_count is {sub_batch_count}");
        triangular::trtri(element, handle, uplo, diag, n, a, inverse, count)
    }
);

export!(
    fn rocblas_internal_trtri_temp_elements(_n: c_int, _batch_count: c_int) -> Constant<usize> {
        Constant(0)
    }

    fn rocblas_internal_trsm_workspace_size(
        _side: c_int,
        _trans: c_int,
        _m: c_int,
        _n: c_int,
        _batch_count: c_int,
        _supplied_inverses: c_int,
        solutions: Out<usize>,
        solution_list: Out<usize>,
        inverses: Out<usize>,
        inverse_list: Out<usize>,
        fallback: Out<usize>,
    ) -> Status {
        need_nothing(&[solutions, solution_list, inverses, inverse_list, fallback])
    }

    fn rocblas_internal_trsm_workspace_max_size(
        _side: c_int,
        _m: i64,
        _n: i64,
        _batch_count: i64,
        solutions: Out<usize>,
        inverses: Out<usize>,
        fallback: Out<usize>,
    ) -> Status {
        need_nothing(&[solutions, inverses, fallback])
    }

    fn rocblas_internal_trsm_batched_workspace_max_size(
        _side: c_int,
        _m: i64,
        _n: i64,
        _batch_count: i64,
        solutions: Out<usize>,
        solution_list: Out<usize>,
        inverses: Out<usize>,
        inverse_list: Out<usize>,
        fallback: Out<usize>,
    ) -> Status {
        need_nothing(&[solutions, solution_list, inverses, inverse_list, fallback])
    }
);
