//! How values cross the socket. Both ends come from one build, so this has no version.

use std::io::{self, Read};

pub trait Wire: Sized {
    fn put(&self, output: &mut Vec<u8>);
    fn take(input: &mut impl Read) -> io::Result<Self>;

    fn encoded(&self) -> Vec<u8> {
        let mut output = Vec::new();
        self.put(&mut output);
        output
    }
}

/// Declares a struct or an enum with its encoding: an enum's variant by name, then each field.
macro_rules! wire {
    ($(#[$meta:meta])* pub struct $name:ident { $($(#[$doc:meta])* pub $field:ident: $kind:ty,)* }) => {
        $(#[$meta])* pub struct $name { $($(#[$doc])* pub $field: $kind,)* }

        impl Wire for $name {
            fn put(&self, output: &mut Vec<u8>) {
                $(self.$field.put(output);)*
            }
            fn take(input: &mut impl std::io::Read) -> std::io::Result<Self> {
                Ok(Self { $($field: Wire::take(input)?,)* })
            }
        }
    };
    ($(#[$meta:meta])* pub enum $name:ident {
        $($(#[$doc:meta])* $variant:ident $({ $($field:ident: $kind:ty),* })?,)*
    }) => {
        $(#[$meta])* pub enum $name { $($(#[$doc])* $variant $({ $($field: $kind),* })?,)* }

        impl Wire for $name {
            fn put(&self, output: &mut Vec<u8>) {
                match self {
                    $(Self::$variant $({ $($field),* })? => {
                        stringify!($variant).to_owned().put(output);
                        $($($field.put(output);)*)?
                    })*
                }
            }
            fn take(input: &mut impl std::io::Read) -> std::io::Result<Self> {
                match String::take(input)?.as_str() {
                    $(stringify!($variant) => Ok(Self::$variant $({ $($field: Wire::take(input)?),* })?),)*
                    _ => Err(std::io::ErrorKind::InvalidData.into()),
                }
            }
        }
    };
}
pub(super) use wire;

impl Wire for () {
    fn put(&self, _: &mut Vec<u8>) {}
    fn take(_: &mut impl Read) -> io::Result<Self> {
        Ok(())
    }
}

impl Wire for u64 {
    fn put(&self, output: &mut Vec<u8>) {
        output.extend(self.to_le_bytes());
    }
    fn take(input: &mut impl Read) -> io::Result<Self> {
        let mut bytes = [0; 8];
        input.read_exact(&mut bytes).map(|()| Self::from_le_bytes(bytes))
    }
}

impl Wire for bool {
    fn put(&self, output: &mut Vec<u8>) {
        u64::from(*self).put(output);
    }
    fn take(input: &mut impl Read) -> io::Result<Self> {
        Ok(u64::take(input)? != 0)
    }
}

impl Wire for [u64; 3] {
    fn put(&self, output: &mut Vec<u8>) {
        self.iter().for_each(|number| number.put(output));
    }
    fn take(input: &mut impl Read) -> io::Result<Self> {
        Ok([u64::take(input)?, u64::take(input)?, u64::take(input)?])
    }
}

impl<T: Wire> Wire for Option<T> {
    fn put(&self, output: &mut Vec<u8>) {
        self.is_some().put(output);
        self.iter().for_each(|value| value.put(output));
    }
    fn take(input: &mut impl Read) -> io::Result<Self> {
        bool::take(input)?.then(|| T::take(input)).transpose()
    }
}

impl Wire for Vec<u8> {
    fn put(&self, output: &mut Vec<u8>) {
        (self.len() as u64).put(output);
        output.extend_from_slice(self);
    }
    fn take(input: &mut impl Read) -> io::Result<Self> {
        let mut bytes = vec![0; u64::take(input)? as usize];
        input.read_exact(&mut bytes).map(|()| bytes)
    }
}

impl Wire for String {
    fn put(&self, output: &mut Vec<u8>) {
        self.as_bytes().to_vec().put(output);
    }
    fn take(input: &mut impl Read) -> io::Result<Self> {
        Self::from_utf8(Wire::take(input)?).map_err(io::Error::other)
    }
}

impl<T: Wire> Wire for Vec<T> {
    fn put(&self, output: &mut Vec<u8>) {
        (self.len() as u64).put(output);
        self.iter().for_each(|item| item.put(output));
    }
    fn take(input: &mut impl Read) -> io::Result<Self> {
        (0..u64::take(input)?).map(|_| T::take(input)).collect()
    }
}

impl<T: Wire> Wire for Result<T, String> {
    fn put(&self, output: &mut Vec<u8>) {
        self.is_ok().put(output);
        match self {
            Ok(value) => value.put(output),
            Err(reason) => reason.put(output),
        }
    }
    fn take(input: &mut impl Read) -> io::Result<Self> {
        if bool::take(input)? { T::take(input).map(Ok) } else { String::take(input).map(Err) }
    }
}
