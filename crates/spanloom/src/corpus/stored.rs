//! The file format of counts. `docs/formats.md` describes it.

use std::io::{BufReader, Read, Write};
use std::path::Path;

use flate2::{CrcReader, CrcWriter};

use super::Cooccurrence;
use super::cooccurrence::Method;
use super::rows::Rows;
use crate::files::{Input, Output, at_path};
use crate::{Error, Result, bad_input, cancel};

const MAGIC: &[u8; 16] = b"spanloom counts\n";
const VERSION: u32 = 1;

#[derive(serde::Serialize, serde::Deserialize)]
struct Header {
    method: Method,
    tokens: Vec<String>,
    counts: Vec<u64>,
}

fn damaged() -> Error {
    bad_input!("the counts are cut off or damaged; copy the file again, or count again")
}

fn read<const N: usize>(input: &mut impl Read) -> Result<[u8; N]> {
    let mut bytes = [0; N];
    input
        .read_exact(&mut bytes)
        .map_err(|error| if error.raw_os_error().is_some() { error.into() } else { damaged() })?;
    Ok(bytes)
}

impl Cooccurrence {
    /// Writes the counts to a stream.
    pub fn write_to(&self, output: impl Write) -> Result<()> {
        let header = Header { method: self.method.clone(), tokens: self.tokens.clone(), counts: self.counts.clone() };
        let (header, mut output, mut bytes) =
            (serde_json::to_vec(&header).expect("only string keys"), CrcWriter::new(output), Vec::new());
        output
            .write_all(&[&MAGIC[..], &VERSION.to_le_bytes(), &(header.len() as u64).to_le_bytes(), &header].concat())?;
        for (part, row) in self.rows() {
            bytes.clear();
            bytes.extend((part.row(row).count() as u32).to_le_bytes());
            part.row(row).for_each(|(column, weight)| {
                bytes.extend(column.to_le_bytes().into_iter().chain(weight.to_le_bytes()))
            });
            cancel::tick(bytes.len());
            output.write_all(&bytes)?;
        }
        Ok(output.write_all(&output.crc().sum().to_le_bytes())?)
    }

    /// Reads what [`Cooccurrence::write_to`] wrote. Memory follows what is really there, not what it claims.
    pub fn read_from(input: impl Read) -> Result<Self> {
        let input = &mut CrcReader::new(BufReader::new(input));
        if read(input).ok().as_ref() != Some(MAGIC) {
            return Err(bad_input!("this is not a file of spanloom's co-occurrence counts"));
        }
        match u32::from_le_bytes(read(input)?) {
            VERSION => {}
            other => {
                return Err(bad_input!(
                    "these counts have version {other}, and only {VERSION} is known; upgrade spanloom"
                ));
            }
        }
        let (len, mut bytes, mut rows) = (u64::from_le_bytes(read(input)?), Vec::new(), Rows::default());
        input.take(len).read_to_end(&mut bytes)?;
        let Header { method, tokens, counts } = serde_json::from_slice(&bytes).map_err(|_| damaged())?;
        for _ in &tokens {
            let (cells, first) = (u32::from_le_bytes(read(input)?), rows.columns.len());
            bytes.clear();
            input.take(u64::from(cells) * 12).read_to_end(&mut bytes)?;
            cancel::tick(bytes.len());
            for mut cell in bytes.chunks(12) {
                rows.columns.push(u32::from_le_bytes(read(&mut cell)?));
                rows.weights.push(u64::from_le_bytes(read(&mut cell)?));
            }
            rows.ends.push(rows.columns.len());
            if !rows.columns[first..]
                .iter()
                .map(|&column| column as usize)
                .chain([tokens.len()])
                .is_sorted_by(|a, b| a < b)
            {
                return Err(damaged());
            }
        }
        let sum = input.crc().sum();
        if u32::from_le_bytes(read(input)?) != sum || counts.len() != tokens.len() || input.read(&mut [0])? > 0 {
            return Err(damaged());
        }
        Ok(Self { method, tokens, counts, parts: vec![rows] })
    }

    /// Writes a file, which appears only when it is whole. A name that ends in `.gz` or `.zst` is compressed.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let mut file = Output::create(path.as_ref())?;
        self.write_to(&mut file)?;
        file.finish()
    }

    /// Reads a file, which may be compressed.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        // With UTF-8 named, the bytes are only unpacked, and never taken for text in some other encoding.
        let input = Input::open(path, Some("utf-8".parse()?))?;
        Self::read_from(input.reader).map_err(at_path(path))
    }
}
