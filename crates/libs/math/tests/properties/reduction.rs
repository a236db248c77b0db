//! Reductions and dropout.

use crate::array::{Array, any_type, packed, up_to};
use crate::for_seeds;
use crate::layers::peers;
use rukh_dnn::layers::{Dropout, Generator, Nans, Reduction};
use rukh_math::{Blend, Type};

#[test]
fn reductions() {
    type Definition = fn(&[f64]) -> f64;
    let definitions: [(Reduction, Definition); 8] = [
        (Reduction::Sum, |set| set.iter().sum()),
        (Reduction::Product, |set| set.iter().product()),
        (Reduction::Min, |set| set.iter().copied().fold(f64::MAX, f64::min)),
        (Reduction::Max, |set| set.iter().copied().fold(f64::MIN, f64::max)),
        (Reduction::AbsMax, |set| set.iter().map(|x| x.abs()).fold(0.0, f64::max)),
        (Reduction::Mean, |set| set.iter().sum::<f64>() / set.len() as f64),
        (Reduction::Norm1, |set| set.iter().map(|x| x.abs()).sum()),
        (Reduction::Norm2, |set| set.iter().map(|x| x * x).sum::<f64>().sqrt()),
    ];
    for_seeds(30, |random, team| {
        let ty = if random.u8(..4) == 0 { Type::F64 } else { any_type(random) };
        let lens = [4, 30, 20, 30].map(|most| random.usize(1..=most));
        let kept = lens.map(|len| if random.bool() { len } else { 1 });
        let mut x = Array::random(random, ty, &lens);
        let sets = peers(&lens, &kept, &x.values());
        for (reduction, definition) in definitions {
            let mut y = Array::random(random, ty, &kept);
            let blended = |(set, old): (&Vec<f64>, f64)| 0.5 * definition(set) - old;
            let expected: Vec<f64> = sets.iter().zip(y.values()).map(blended).collect();
            let mut places = vec![u32::MAX; sets.len()];
            let indices = reduction.is_extreme().then(|| packed(&mut places, &kept));
            reduction.run(
                team,
                Nans::Arithmetic,
                x.tensor(),
                Some(y.tensor()),
                indices,
                Blend { alpha: 0.5, beta: -1.0 },
            );
            y.assert_close(&expected, 2.0, &(reduction, lens, kept));
            for (set, place) in sets.iter().zip(places).filter(|_| reduction.is_extreme()) {
                let extreme = definition(set);
                assert_eq!(set.iter().position(|&x| definition(&[x]) == extreme), Some(place as usize));
            }
        }
    });
}

#[test]
fn nans_in_reductions() {
    for_seeds(1, |_, team| {
        let reduce = |reduction: Reduction, nans| {
            let mut values = [f32::NAN, 1.0, 3.0, f32::NAN];
            let mut result = [0.0f32];
            reduction.run(team, nans, packed(&mut values, &[4]), Some(packed(&mut result, &[1])), None, Blend::REPLACE);
            result[0]
        };
        assert_eq!([reduce(Reduction::Max, Nans::Arithmetic), reduce(Reduction::Sum, Nans::Zero)], [3.0, 4.0]);
        assert!(reduce(Reduction::Max, Nans::Propagated).is_nan() && reduce(Reduction::Sum, Nans::Arithmetic).is_nan());
    });
}

#[test]
fn dropout() {
    for_seeds(12, |random, team| {
        let lens = [up_to(random, 5), 40, 25, 20];
        let dropout = Dropout { rate: [0.0, 0.25, 0.5, 1.0][random.usize(..4)] };
        let rate = f64::from(dropout.rate);
        let generator = Generator(random.u64(..3));
        let [mut x, mut y, mut unmasked] = [0; 3].map(|_| Array::random(random, Type::F32, &lens));
        let [mut mask, mut next] = [0; 2].map(|_| vec![7u8; lens.iter().product()]);
        dropout.draw(team, generator, packed(&mut mask, &lens));
        dropout.draw(team, generator.successor(), packed(&mut next, &lens));
        dropout.apply(team, x.tensor(), packed(&mut mask, &lens), y.tensor());
        dropout.draw_and_apply(team, generator, x.tensor(), unmasked.tensor());

        let dropped = |(x, &keeps): (f64, &u8)| if keeps == 1 { x / (1.0 - rate) } else { 0.0 };
        let expected: Vec<f64> = x.values().into_iter().zip(&mask).map(dropped).collect();
        [y, unmasked].iter().for_each(|y| y.assert_close(&expected, 1.0, &dropout));
        // Neither a neighbour, nor the next row, nor the next mask tells of an element.
        for (other, chance) in
            [(&mask[..], rate), (&mask[1..], rate * rate), (&mask[20..], rate * rate), (&next, rate * rate)]
        {
            let both = mask.iter().zip(other).filter(|&(own, other)| own + other == 0).count();
            assert!((both as f64 / other.len() as f64 - chance).abs() < 0.015, "{both} of {}", other.len());
        }
    });
}
