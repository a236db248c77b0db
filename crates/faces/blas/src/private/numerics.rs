//! The templates that search a vector or a matrix for NaNs, infinities and subnormal numbers.

use crate::arguments::Count;
use crate::export::functions;
use crate::operands::{Matrix, Shaped, Vector};
use rukh_ffi::In;
use rukh_math::blas::Field;
use rukh_math::{Tensor, Type};
use rukh_operand::Status;
use rukh_operand::blas::context::Context;
use rukh_operand::blas::{Answer, BF, C, Call, D, ElementType, H, Operation, Rocblas, S, Triangle, Z};
use std::ffi::{c_char, c_int};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Of `rocblas_check_numerics_mode`.
const INFO: c_int = 1;
const WARN: c_int = 2;
const FAIL: c_int = 4;
const ONLY_NAN_AND_INFINITY: c_int = 8;

/// `rocblas_client_general_matrix`. Of each other kind, only a triangle is searched.
const GENERAL: c_int = 0;

/// The runs of a member that are searched.
type Runs = Box<dyn for<'a> Fn(Tensor<'a>) -> Vec<Tensor<'a>> + Send + Sync>;

fn search(
    call: &Call,
    function: In<c_char>,
    mode: c_int,
    element: ElementType,
    operand: Shaped,
    runs: Runs,
) -> Status<Answer> {
    if operand.is_null() || !call.try_to_wait() {
        return Ok(Answer::Ran(Ok(())));
    }
    let least_normal = match element.ty {
        _ if mode & ONLY_NAN_AND_INFINITY != 0 => 0.0,
        Type::F16 => 2f64.powi(-14),
        Type::F64 => f64::MIN_POSITIVE,
        _ => f32::MIN_POSITIVE.into(),
    };
    let is_abnormal = move |value: &f64| !value.is_finite() || *value != 0.0 && value.abs() < least_normal;
    let is_found = Arc::new(AtomicBool::new(false));
    let shared = is_found.clone();
    call.run_each(0.0, [operand.batch(call, element)?], move |team, [member]| {
        let has_one = runs(member).iter().any(|run| f64::load(team.simd, run).iter().any(is_abnormal));
        shared.fetch_or(has_one, Relaxed);
    })?;
    call.try_to_wait();
    let message = format!("{} met a NaN, an infinity or a subnormal number", function.text().unwrap_or_default());
    if is_found.load(Relaxed) && mode & FAIL != 0 {
        return Ok(Answer::Refused(Rocblas::CHECK_NUMERICS_FAIL, message));
    }
    if is_found.load(Relaxed) && mode & (INFO | WARN) != 0 {
        rukh_report::note(&message);
    }
    Ok(Answer::Ran(Ok(())))
}

functions!(
    #[rocblas(wide_templates "_vector": internal_hcheck(H), internal_bfcheck(BF), internal_scheck(S))]
    #[rocblas(wide_templates "_vector": internal_dcheck(D), internal_ccheck(C), internal_zcheck(Z))]
    fn check_vector<const element: ElementType>(
        function: In<c_char>,
        handle: Context,
        n: i64,
        x: Vector,
        count: Count,
        mode: c_int,
    ) -> Status<Answer> {
        let Some(call) = count.start_on_vectors(&handle, n)? else { return Ok(Answer::Ran(Ok(()))) };
        search(&call, function, mode, element, x.of(n), Box::new(|x| vec![x]))
    }

    #[rocblas(wide_templates "_matrix": internal_hcheck(H), internal_bfcheck(BF), internal_scheck(S))]
    #[rocblas(wide_templates "_matrix": internal_dcheck(D), internal_ccheck(C), internal_zcheck(Z))]
    fn check_matrix<const element: ElementType>(
        function: In<c_char>,
        handle: Context,
        trans: Operation,
        uplo: Status<Triangle>,
        kind: c_int,
        m: usize,
        n: usize,
        a: Matrix,
        count: Count,
        mode: c_int,
    ) -> Status<Answer> {
        let Some(call) = count.start(&handle, &[m, n])? else { return Ok(Answer::Ran(Ok(()))) };
        let [rows, columns] = if trans.transposes { [n, m] } else { [m, n] };
        let is_upper = matches!(uplo, Ok(Triangle::Upper));
        let rows_of = move |column: usize| match kind {
            GENERAL => 0..rows,
            _ if is_upper => 0..rows.min(column + 1),
            _ => rows.min(column)..rows,
        };
        let runs: Runs = Box::new(move |a| (0..columns).map(|at| a.at(1, at).narrowed(0, rows_of(at))).collect());
        search(&call, function, mode, element, a.of([rows, columns])?, runs)
    }
);
