//! The head of a GGUF file: its keys and values, which come before the tensors. Nothing after the head is read.
//!
//! All numbers are little-endian. A count in the file is never trusted for an allocation: a list grows only as its items
//! arrive, and the head has a limit.

use std::collections::BTreeMap;
use std::io::{self, BufReader, Read, Take};

use spanloom_core::cancel;

use crate::load::formats::pieces::damaged;
use crate::{Error, Result, bad_tokenizer};

pub(super) const MARK: &[u8; 4] = b"GGUF";
/// The most bytes in a head. The largest known ones have about 16 MB.
const MAX_HEAD_BYTES: u64 = 128 << 20;
/// The most items in a list that is kept, and the most keys.
const MAX_ITEMS: u64 = 1 << 22;
/// How deep lists may be nested.
const MAX_DEPTH: u32 = 8;

/// A value of a key that the tokenizer may need.
enum Value {
    Flag(bool),
    Number(f64),
    Text(String),
    /// A list of 8-bit numbers.
    Bytes(Vec<u8>),
    Numbers(Vec<f64>),
    Texts(Vec<String>),
    Other,
}

/// The type of a value.
#[derive(Clone, Copy)]
enum Type {
    Unsigned { bytes: usize },
    Signed { bytes: usize },
    Float32,
    Float64,
    Flag,
    Text,
    List,
}

impl Type {
    /// Each type stands at its number in the file.
    const BY_NUMBER: [Self; 13] = [
        Self::Unsigned { bytes: 1 },
        Self::Signed { bytes: 1 },
        Self::Unsigned { bytes: 2 },
        Self::Signed { bytes: 2 },
        Self::Unsigned { bytes: 4 },
        Self::Signed { bytes: 4 },
        Self::Float32,
        Self::Flag,
        Self::Text,
        Self::List,
        Self::Unsigned { bytes: 8 },
        Self::Signed { bytes: 8 },
        Self::Float64,
    ];
}

/// The keys of a file that are about its tokenizer or its name. Reading a key takes it out, so that no list is copied.
pub(super) struct Head {
    values: BTreeMap<String, Value>,
}

impl Head {
    pub fn read(input: &mut dyn Read) -> Result<Self> {
        let mut parser = Parser { input: BufReader::new(input).take(MAX_HEAD_BYTES) };
        if parser.bytes()? != *MARK {
            return Err(bad_tokenizer!(
                "this is not a GGUF file, since it does not start with \"GGUF\"; download it again"
            ));
        }
        match u32::from_le_bytes(parser.bytes()?) {
            2 | 3 => {}
            version if matches!(version.swap_bytes(), 2 | 3) => {
                return Err(bad_tokenizer!(
                    "this GGUF file is big-endian; convert it with llama.cpp's gguf_convert_endian.py"
                ));
            }
            version => return Err(bad_tokenizer!("GGUF version {version} is not supported, only 2 and 3")),
        }
        let _tensor_count: [u8; 8] = parser.bytes()?;

        let mut values = BTreeMap::new();
        for _ in 0..parser.count()? {
            let key = parser.text()?;
            let is_kept = key.starts_with("tokenizer.") || key == "general.name" || key == "general.architecture";
            let value = parser.value(0).map_err(|error| error.at(format_args!("the key {key:.80}")))?;
            if is_kept && let Some(_earlier) = values.insert(key.clone(), value) {
                return Err(damaged(&format!("it has the key {key:.80} twice")));
            }
        }
        Ok(Self { values })
    }

    pub fn forget(&mut self, key: &str) {
        self.values.remove(key);
    }

    /// Takes a value out. `convert` gives `None` if it is not of the `expected` type.
    fn take<T>(&mut self, key: &str, expected: &str, convert: impl Fn(Value) -> Option<T>) -> Result<Option<T>> {
        let converted = self.values.remove(key).map(convert);
        converted.map(|value| value.ok_or_else(|| damaged(&format!("the key {key} is not {expected}")))).transpose()
    }

    pub fn flag(&mut self, key: &str) -> Result<Option<bool>> {
        self.take(key, "true or false", |value| if let Value::Flag(flag) = value { Some(flag) } else { None })
    }

    pub fn number(&mut self, key: &str) -> Result<Option<f64>> {
        self.take(key, "a number", |value| if let Value::Number(number) = value { Some(number) } else { None })
    }

    pub fn text(&mut self, key: &str) -> Result<Option<String>> {
        self.take(key, "a string", |value| if let Value::Text(text) = value { Some(text) } else { None })
    }

    pub fn bytes(&mut self, key: &str) -> Result<Option<Vec<u8>>> {
        self.take(key, "a list of bytes", |value| if let Value::Bytes(bytes) = value { Some(bytes) } else { None })
    }

    pub fn numbers(&mut self, key: &str) -> Result<Option<Vec<f64>>> {
        self.take(key, "a list of numbers", |value| if let Value::Numbers(all) = value { Some(all) } else { None })
    }

    pub fn texts(&mut self, key: &str) -> Result<Option<Vec<String>>> {
        self.take(key, "a list of strings", |value| if let Value::Texts(all) = value { Some(all) } else { None })
    }

    /// The keys that start with this prefix.
    pub fn keys_under(&self, prefix: &str) -> Vec<String> {
        self.values.keys().filter(|key| key.starts_with(prefix)).cloned().collect()
    }
}

struct Parser<'a> {
    input: Take<BufReader<&'a mut dyn Read>>,
}

impl Parser<'_> {
    /// The error for a read that failed or came up short.
    fn explain(&self, error: io::Error) -> Error {
        if error.kind() != io::ErrorKind::UnexpectedEof {
            error.into()
        } else if self.input.limit() == 0 {
            damaged(&format!("its head is over the limit of {MAX_HEAD_BYTES} bytes"))
        } else {
            bad_tokenizer!("the GGUF file is cut short or damaged, and ends within its head; download it again")
        }
    }

    fn fill(&mut self, bytes: &mut [u8]) -> Result<()> {
        self.input.read_exact(bytes).map_err(|error| self.explain(error))
    }

    fn bytes<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.fill(&mut bytes)?;
        Ok(bytes)
    }

    /// The number of keys, or of the items in a list.
    fn count(&mut self) -> Result<u64> {
        let count = u64::from_le_bytes(self.bytes()?);
        if count > MAX_ITEMS {
            return Err(damaged(&format!("it announces {count} items, and the limit is {MAX_ITEMS}")));
        }
        Ok(count)
    }

    fn run_of_bytes(&mut self, len: u64) -> Result<Vec<u8>> {
        /// Room is made for this many bytes at a time, once those before them have arrived.
        const STEP: u64 = 1 << 16;
        if len > self.input.limit() {
            return Err(damaged(&format!("it announces {len} bytes, and the limit for its head is {MAX_HEAD_BYTES}")));
        }
        let mut bytes = Vec::new();
        while (bytes.len() as u64) < len {
            let filled = bytes.len();
            bytes.resize(len.min(filled as u64 + STEP) as usize, 0);
            self.fill(&mut bytes[filled..])?;
        }
        Ok(bytes)
    }

    fn text(&mut self) -> Result<String> {
        let len = u64::from_le_bytes(self.bytes()?);
        cancel::tick(16);
        String::from_utf8(self.run_of_bytes(len)?).map_err(|error| {
            damaged(&format!("the string {:.40?} is not UTF-8", String::from_utf8_lossy(error.as_bytes())))
        })
    }

    fn value_type(&mut self) -> Result<Type> {
        let number = u32::from_le_bytes(self.bytes()?);
        let known = Type::BY_NUMBER.get(number as usize).copied();
        known.ok_or_else(|| damaged(&format!("a value has the unknown type {number}")))
    }

    /// Reads a type, and a value of it. `depth` is the number of lists around it.
    fn value(&mut self, depth: u32) -> Result<Value> {
        let kind = self.value_type()?;
        self.value_of(kind, depth)
    }

    fn value_of(&mut self, kind: Type, depth: u32) -> Result<Value> {
        let mut wide = [0; 8];
        Ok(match kind {
            Type::Unsigned { bytes } => {
                self.fill(&mut wide[..bytes])?;
                Value::Number(u64::from_le_bytes(wide) as f64)
            }
            Type::Signed { bytes } => {
                // The bytes go to the top, so that shifting them down again extends their sign.
                self.fill(&mut wide[8 - bytes..])?;
                Value::Number((i64::from_le_bytes(wide) >> (64 - 8 * bytes)) as f64)
            }
            Type::Float32 => Value::Number(f32::from_le_bytes(self.bytes()?).into()),
            Type::Float64 => Value::Number(f64::from_le_bytes(self.bytes()?)),
            Type::Flag => Value::Flag(self.bytes()? != [0]),
            Type::Text => Value::Text(self.text()?),
            Type::List if depth == MAX_DEPTH => {
                return Err(damaged(&format!("lists are nested over {MAX_DEPTH} deep")));
            }
            Type::List => self.list(depth + 1)?,
        })
    }

    fn list(&mut self, depth: u32) -> Result<Value> {
        let kind = self.value_type()?;
        let count = self.count()?;
        let mut list = match kind {
            Type::Unsigned { bytes: 1 } | Type::Signed { bytes: 1 } => {
                return self.run_of_bytes(count).map(Value::Bytes);
            }
            Type::Text => Value::Texts(Vec::new()),
            Type::Flag | Type::List => Value::Other,
            _ => Value::Numbers(Vec::new()),
        };
        for _ in 0..count {
            match (&mut list, self.value_of(kind, depth)?) {
                (Value::Texts(all), Value::Text(text)) => all.push(text),
                (Value::Numbers(all), Value::Number(number)) => all.push(number),
                _ => {}
            }
        }
        Ok(list)
    }
}
