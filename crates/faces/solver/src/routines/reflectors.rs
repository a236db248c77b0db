//! Householder reflectors: the orthogonal factorisations, their `q`, and least squares.

use super::{adjoint_if, is_adjoint, reversed_if};
use crate::arguments::Pairing;
use crate::array::Place;
use crate::call::Call;
use rukh_lapack::reflectors::{self, Block, Sequence};
use rukh_lapack::{Matrix, Owned, copy, qr, rotate};
use rukh_operand::blas::{Operation, Side, Triangle};

/// How reflectors lie in a matrix.
#[derive(Clone, Copy)]
pub struct Layout {
    pub are_rows: bool,
    /// They start at the last row and the last column.
    pub is_backward: bool,
}

impl Layout {
    pub const QR: Self = Self { are_rows: false, is_backward: false };
    pub const LQ: Self = Self { are_rows: true, is_backward: false };
    pub const QL: Self = Self { are_rows: false, is_backward: true };
    pub const RQ: Self = Self { are_rows: true, is_backward: true };

    /// The view in which they lie as those of QR do.
    fn view(self, a: Matrix) -> Matrix {
        self.ordered(adjoint_if(self.are_rows, a))
    }

    fn ordered(self, a: Matrix) -> Matrix {
        reversed_if(self.is_backward, a)
    }

    /// From the length of the reflectors and their count to rows and columns, and back.
    fn turned(self, [first, second]: [usize; 2]) -> [usize; 2] {
        if self.are_rows { [second, first] } else { [first, second] }
    }
}

/// The routine that made the reflectors of a `q`.
#[derive(Clone, Copy)]
pub enum Origin {
    /// With their count.
    Factorisation(Layout, usize),
    /// Whether they are the rows, and the other side of the matrix that was reduced.
    Bidiagonal(bool, usize),
    Tridiagonal(Triangle),
}

/// The reflectors of a `q`.
#[derive(Clone, Copy)]
struct Reflectors {
    layout: Layout,
    count: usize,
    /// How far from the diagonal they start.
    skipped: usize,
}

impl Origin {
    fn layout(self) -> Layout {
        match self {
            Self::Factorisation(layout, _) => layout,
            Self::Bidiagonal(are_rows, _) => Layout { are_rows, is_backward: false },
            Self::Tridiagonal(uplo) => Layout { are_rows: false, is_backward: uplo == Triangle::Upper },
        }
    }

    fn reflectors(self, order: usize) -> Reflectors {
        let layout = self.layout();
        match self {
            Self::Factorisation(_, count) => Reflectors { layout, count, skipped: 0 },
            Self::Bidiagonal(are_rows, k) if k + usize::from(are_rows) <= order => {
                Reflectors { layout, count: k, skipped: 0 }
            }
            _ => Reflectors { layout, count: order.saturating_sub(1), skipped: 1 },
        }
    }
}

/// `geqrf`, `gelqf`, `geqlf` and `gerqf`.
pub fn factor(call: &mut Call, layout: Layout, m: usize, n: usize, a: Place, scales: Place) {
    let a = call.matrix(a, m, n);
    let scales = call.vector(scales, m.min(n));
    call.run([m, n, m.min(n)], move |member| {
        qr::factor(member.threads, layout.view(member.matrix(a)), layout.ordered(member.matrix(scales)));
        Ok(0)
    });
}

/// `orgqr` and its kin: replaces the reflectors with the first columns or rows of `q`.
pub fn generate(call: &mut Call, origin: Origin, m: usize, n: usize, a: Place, scales: Place) {
    let [order, width] = origin.layout().turned([m, n]);
    let Reflectors { layout, count, skipped } = origin.reflectors(order);
    call.require("n", width <= order, "not ask for more of Q than it has");
    call.require("k", count + skipped.min(order) <= width, "not name more reflectors than the result has room for");
    let a = call.matrix(a, m, n);
    let scales = call.vector(scales, count);
    call.run([m, n, count], move |member| {
        let a = layout.view(member.matrix(a));
        Sequence::new(member.threads, a, layout.ordered(member.matrix(scales)), skipped, width)
            .generate(member.threads, a);
        Ok(0)
    });
}

/// `ormqr` and its kin: multiplies `c`, which has these sizes, by `q`.
pub fn apply(call: &mut Call, origin: Origin, side: Side, trans: Operation, sizes: [usize; 2], places: [Place; 3]) {
    let [m, n] = sizes;
    let [a, scales, c] = places;
    let is_on_right = side == Side::Right;
    let order = if is_on_right { n } else { m };
    let Reflectors { layout, count, skipped } = origin.reflectors(order);
    // The `q` of LQ is the adjoint of its reflectors' product, but the `p` of a bidiagonal form is the product itself.
    let is_turned = layout.are_rows && matches!(origin, Origin::Factorisation(..));
    let is_adjoint = is_adjoint(call, trans) ^ is_on_right ^ is_turned;
    call.require("k", count <= order, "be at most the order of Q");
    let [rows, columns] = layout.turned([order, count + skipped.min(order)]);
    let a = call.matrix(a, rows, columns);
    let scales = call.vector(scales, count);
    let c = call.matrix(c, m, n);
    call.run([m, n, count], move |member| {
        let c = layout.ordered(adjoint_if(is_on_right, member.matrix(c)));
        if !c.is_empty() {
            let scales = layout.ordered(member.matrix(scales));
            let q = Sequence::new(member.threads, layout.view(member.matrix(a)), scales, skipped, c.columns());
            q.apply(member.threads, is_adjoint, c);
        }
        Ok(0)
    });
}

/// With `x`, the solution goes there, and `b` stays as it is.
pub fn gels(call: &mut Call, trans: Operation, [m, n, nrhs]: [usize; 3], a: Place, b: Place, x: Option<Place>) {
    let is_adjoint = is_adjoint(call, trans);
    let [equations, unknowns] = if is_adjoint { [n, m] } else { [m, n] };
    let a = call.matrix(a, m, n);
    let b = call.matrix(b, if x.is_some() { equations } else { m.max(n) }, nrhs);
    let x = x.map(|x| call.matrix(x, unknowns, nrhs));
    call.run([m, n, m.min(n) + nrhs], move |member| {
        let [a, b] = [a, b].map(|slot| member.matrix(slot));
        let Some(x) = x else { return Ok(qr::least_squares(member.threads, a, is_adjoint, b)) };
        let room = Owned::zeros(a.element(), m.max(n), nrhs);
        copy(b, room.view().block(..equations, ..));
        let info = qr::least_squares(member.threads, a, is_adjoint, room.view());
        copy(room.view().block(..unknowns, ..), member.matrix(x));
        Ok(info)
    });
}

pub fn larfg(call: &mut Call, n: usize, alpha: Place, x: Place, scale: Place) {
    let [alpha, scale] = [alpha, scale].map(|place| call.vector(place, n.min(1)));
    let x = call.matrix(x, n.saturating_sub(1), 1);
    call.run([0; 3], move |member| {
        if n > 0 {
            member.matrix(scale).set(0, 0, reflectors::make(member.matrix(alpha), member.matrix(x)));
        }
        Ok(0)
    });
}

pub fn larft(call: &mut Call, layout: Layout, n: usize, k: usize, [v, scales, t]: [Place; 3]) {
    call.at_least("k", k as i64, 1);
    let [rows, columns] = layout.turned([n, k]);
    let v = call.matrix(v, rows, columns);
    let scales = call.vector(scales, k);
    let t = call.matrix(t, k, k);
    call.run([n, k, k], move |member| {
        if n > 0 {
            let block =
                Block::new(member.threads, layout.view(member.matrix(v)), layout.ordered(member.matrix(scales)));
            copy(block.triangle(), layout.ordered(member.matrix(t)));
        }
        Ok(0)
    });
}

pub fn larf(call: &mut Call, side: Side, m: usize, n: usize, [v, scale, a]: [Place; 3]) {
    let is_on_right = side == Side::Right;
    let order = if is_on_right { n } else { m };
    let v = call.vector(v, order);
    let scale = call.vector(scale, order.min(1));
    let a = call.matrix(a, m, n);
    call.run([m, n, 1], move |member| {
        if order > 0 {
            let block = Block::from_parts(member.matrix(v), member.matrix(scale));
            block.apply(member.threads, is_on_right, adjoint_if(is_on_right, member.matrix(a)));
        }
        Ok(0)
    });
}

pub fn larfb(call: &mut Call, side: Side, trans: Operation, layout: Layout, [m, n, k]: [usize; 3], places: [Place; 3]) {
    let [v, t, a] = places;
    let is_on_right = side == Side::Right;
    call.at_least("k", k as i64, 1);
    let [rows, columns] = layout.turned([if is_on_right { n } else { m }, k]);
    let v = call.matrix(v, rows, columns);
    let t = call.matrix(t, k, k);
    let a = call.matrix(a, m, n);
    call.run([m, n, k], move |member| {
        let v = layout.view(member.matrix(v)).unit_lower();
        let t = layout.ordered(member.matrix(t)).upper();
        // On the right, and only there, LAPACK and rocSOLVER take a plain transpose at its word, for `t` alone.
        let is_plain = is_on_right && trans.transposes && !trans.conjugates;
        let block = Block::from_parts(v, if is_plain { t.conjugated() } else { t });
        let a = layout.ordered(adjoint_if(is_on_right, member.matrix(a)));
        block.apply(member.threads, trans.transposes != is_on_right, a);
        Ok(0)
    });
}

pub fn lacgv(call: &mut Call, n: usize, x: Place) {
    let x = call.vector(x, n);
    call.run([0; 3], move |member| {
        copy(member.matrix(x).conjugated(), member.matrix(x));
        Ok(0)
    });
}

/// A sequence of plane rotations.
pub fn lasr(call: &mut Call, side: Side, pairing: Pairing, is_backward: bool, sizes: [usize; 2], places: [Place; 3]) {
    let [cosines, sines, a] = places;
    let count = sizes[usize::from(side == Side::Right)].saturating_sub(1);
    let [cosines, sines] = [cosines, sines].map(|place| call.reals(place, count));
    let a = call.matrix(a, sizes[0], sizes[1]);
    call.run([0; 3], move |member| {
        let [cosines, sines] = [cosines, sines].map(|slot| member.matrix(slot).reals());
        let a = if side == Side::Right { member.matrix(a).transposed() } else { member.matrix(a) };
        for step in (0..count).map(|step| if is_backward { count - 1 - step } else { step }) {
            let rows = match pairing {
                Pairing::Neighbours => [step, step + 1],
                Pairing::WithFirst => [0, step + 1],
                Pairing::WithLast => [step, count],
            };
            rotate(a, rows, cosines[step], sines[step]);
        }
        Ok(0)
    });
}
