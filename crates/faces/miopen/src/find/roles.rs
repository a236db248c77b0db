//! What a tensor is to its problem, and the numbers that say so.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Family {
    Convolution,
    Activation,
    Bias,
    Softmax,
    Batchnorm,
}

/// Its name is that in `miopenTensorArgumentId_t`, after the family's.
pub type Role = (Family, &'static str);

/// A family's roles, in the order of their numbers.
fn names(family: Family) -> &'static [&'static str] {
    match family {
        Family::Convolution => &["X", "W", "Y"],
        Family::Activation | Family::Softmax => &["X", "Y", "DX", "DY"],
        Family::Bias => &["X", "Y", "Bias"],
        Family::Batchnorm => &[
            "X",
            "Y",
            "RunningMean",
            "RunningVariance",
            "SavedMean",
            "SavedVariance",
            "Scale",
            "ScaleDiff",
            "EstimatedMean",
            "EstimatedVariance",
            "Bias",
            "BiasDiff",
            "DX",
            "DY",
        ],
    }
}

/// Releases with one soname have numbered the roles in three ways, since attention's came between.
#[derive(Clone, Copy)]
pub struct Numbering {
    first_activation: u32,
    first_scalar: u32,
}

/// Those from ROCm 6.3 on, of 6.2 and of 6.1.
pub const NUMBERINGS: [Numbering; 3] = [
    Numbering { first_activation: 37, first_scalar: SCALAR | 2 },
    Numbering { first_activation: 36, first_scalar: SCALAR | 1 },
    Numbering { first_activation: 4, first_scalar: SCALAR | 1 },
];

const SCALAR: u32 = 1 << 31;

impl Numbering {
    pub fn role(self, id: u32) -> Option<Role> {
        let of = |family| names(family).iter().map(move |&name| (family, name));
        let later = [Family::Activation, Family::Bias, Family::Softmax, Family::Batchnorm].into_iter().flat_map(of);
        let scalars = ["ExpAvgFactor", "Epsilon"].map(|name| (Family::Batchnorm, name));
        let numbered = (1..).zip(of(Family::Convolution)).chain((self.first_activation..).zip(later));
        numbered.chain((self.first_scalar..).zip(scalars)).find(|&(own, _)| own == id).map(|(_, role)| role)
    }
}
