//! The wrapper that `--offload-compress` puts around a bundle.

use crate::Error;
use std::io::Read;

pub(crate) const SIGNATURE: &[u8] = b"CCOB";
/// Versions 1 and 2 cannot state more. The largest of AMD's libraries hold a few hundred MiB in one bundle.
const MOST_UNPACKED_BYTES: u64 = 4 << 30;
const ZLIB: u64 = 0;
const ZSTD: u64 = 1;

/// How long the wrapper says that it is. Version 1 does not say.
pub(crate) fn stated_length(image: &[u8]) -> Option<u64> {
    match image.get(SIGNATURE.len()..)? {
        [2, 0, _, _, rest @ ..] => Some(u32::from_le_bytes(*rest.first_chunk()?).into()),
        [3, 0, _, _, rest @ ..] => Some(u64::from_le_bytes(*rest.first_chunk()?)),
        _ => None,
    }
}

/// Unpacks only as far as it is read, and never past the size that the header states.
pub(crate) fn unpack(image: &[u8]) -> Result<Box<dyn Read + '_>, Error> {
    let mut rest = &image[SIGNATURE.len()..];
    let mut number = |size: usize| {
        let bytes = rest.split_off(..size).ok_or(Error::Truncated("the header of a compressed bundle"))?;
        Ok::<_, Error>(bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte)))
    };
    let version = number(2)?;
    let method = number(2)?;
    let (whole, unpacked) = match version {
        1 => (image.len() as u64, number(4)?),
        2 => (number(4)?, number(4)?),
        3 => (number(8)?, number(8)?),
        _ => return Err(Error::Compressed(format!("it has version {version}, and rukh reads 1 to 3"))),
    };
    if unpacked > MOST_UNPACKED_BYTES {
        return Err(Error::Compressed(format!("it would take {unpacked} bytes, and the limit is 4 GiB")));
    }
    let _hash = number(8)?;
    let packed = image.get(image.len() - rest.len()..whole as usize).ok_or(Error::Truncated("the compressed data"))?;
    match method {
        ZLIB => Ok(Box::new(flate2::bufread::ZlibDecoder::new(packed).take(unpacked))),
        ZSTD => Ok(Box::new(zstd::Decoder::with_buffer(packed)?.single_frame().take(unpacked))),
        _ => Err(Error::Compressed(format!("its method is {method}, which is neither zlib nor zstd"))),
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::Compressed(error.to_string())
    }
}
