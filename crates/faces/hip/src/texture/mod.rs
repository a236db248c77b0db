//! Textures and surfaces: the objects, and the references of older programs, which each hold an object.

mod description;
mod object;
mod reference;
