//! One argument or field, and where C puts it.

use super::number::Number;
use crate::tune::cuda::element::Type;
use crate::tune::cuda::protocol::POINTER_BYTES;

pub const MOST_ALIGNMENT_BYTES: usize = 256;
/// CUDA aligns a vector of 2 or 4 to its size, up to this.
const MOST_VECTOR_ALIGNMENT_BYTES: usize = 16;

pub enum Value {
    Null,
    /// By its place among the spec's buffers.
    Buffer(usize),
    Scalar(Type, Number),
    /// With the bytes of its `aligned`.
    Struct(Vec<Value>, Option<usize>),
}

/// What a struct without `aligned` is aligned to, if it has the fields of a vector such as `int2`.
#[derive(Clone, Copy, PartialEq)]
enum Vectors {
    /// As the spec means it.
    LikeTheirFields,
    LikeInCuda,
}

impl Value {
    /// `None` unless it is a struct that can have this alignment.
    pub fn aligned(self, bytes: usize) -> Option<Self> {
        let is_possible =
            bytes.is_power_of_two() && (self.alignment()..=MOST_ALIGNMENT_BYTES).contains(&bytes);
        match self {
            Value::Struct(fields, None) if is_possible => Some(Value::Struct(fields, Some(bytes))),
            _ => None,
        }
    }

    pub fn alignment(&self) -> usize {
        self.alignment_with(Vectors::LikeTheirFields)
    }

    /// Whether a field would move if each struct that looks like a vector were one. The driver only
    /// tells the size of the whole, which may stay the same.
    pub fn may_hold_a_shifted_vector(&self) -> bool {
        let [plain, as_in_cuda] = [Vectors::LikeTheirFields, Vectors::LikeInCuda].map(|vectors| {
            let mut offsets = Vec::new();
            self.place(vectors, 0, &mut offsets);
            offsets
        });
        plain != as_in_cuda
    }

    /// Notes the offset of each scalar and pointer, from `start` on. Gives its end.
    fn place(&self, vectors: Vectors, start: usize, offsets: &mut Vec<usize>) -> usize {
        let alignment = self.alignment_with(vectors);
        let start = start.next_multiple_of(alignment);
        let Value::Struct(fields, _) = self else {
            offsets.push(start);
            return start + alignment;
        };
        let end = fields.iter().fold(start, |end, field| field.place(vectors, end, offsets));
        end.max(start + 1).next_multiple_of(alignment)
    }

    fn alignment_with(&self, vectors: Vectors) -> usize {
        match self {
            Value::Null | Value::Buffer(_) => POINTER_BYTES,
            Value::Scalar(element, _) => element.bytes as usize,
            Value::Struct(_, Some(bytes)) => *bytes,
            Value::Struct(fields, None) => match vector_bytes(fields) {
                Some(bytes) if vectors == Vectors::LikeInCuda => {
                    bytes.min(MOST_VECTOR_ALIGNMENT_BYTES)
                }
                _ => fields.iter().map(|field| field.alignment_with(vectors)).max().unwrap_or(1),
            },
        }
    }
}

/// `None` unless these are 2 or 4 scalars of one type.
fn vector_bytes(fields: &[Value]) -> Option<usize> {
    let Some(Value::Scalar(first, _)) = fields.first() else { return None };
    let is_alike = |field: &Value| matches!(field, Value::Scalar(element, _) if element == first);
    let is_vector = [2, 4].contains(&fields.len()) && fields.iter().all(is_alike);
    is_vector.then_some(fields.len() * first.bytes as usize)
}
