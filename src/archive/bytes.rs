//! An archive as bytes and as a file.

use std::{
    collections::{BTreeMap, HashMap},
    fs::File,
    io::{self, Read},
    path::Path,
};

use safetensors::{Dtype, SafeTensors, tensor::TensorView};
use serde::{Deserialize, Serialize};

use super::Archive;
use crate::{Error, Result};

/// The format that this release writes, and the newest that it reads.
const VERSION: u32 = 3;
/// The one key of the safetensors metadata. With more, their order would vary from run to run.
const KEY: &str = "kernstream";
/// What follows the length of the header in every model file.
const SIGNATURE: &[u8] = br#"{"__metadata__":{"kernstream":"#;
const PREAMBLE: usize = 8 + SIGNATURE.len();
/// The last four bytes: safetensors puts the narrowest type last.
const CHECKSUM: &str = "checksum";
/// Far deeper than any model nests.
const MAX_DEPTH: usize = 16;

#[derive(Serialize, Deserialize)]
struct Metadata {
    format: u32,
    #[serde(default)]
    values: BTreeMap<String, serde_json::Value>,
}

impl Archive {
    /// Whether a file holds a checkpoint and not a model, by its header alone; `None` if it is no archive.
    pub fn is_checkpoint_at(path: &Path) -> io::Result<Option<bool>> {
        #[derive(Deserialize)]
        struct Header {
            __metadata__: HashMap<String, String>,
        }
        let Some((file, start)) = open(path)? else { return Ok(None) };
        let header = start[8..].chain(io::BufReader::new(file));
        let metadata = Header::deserialize(&mut serde_json::Deserializer::from_reader(header))
            .and_then(|it| {
                serde_json::from_str::<Metadata>(
                    it.__metadata__.get(KEY).map_or("", String::as_str),
                )
            });
        let kind = metadata.ok().and_then(|mut it| it.values.remove("kind"));
        Ok(Some(kind.is_some_and(|kind| ["fit", "stream", "study"].iter().any(|it| kind == *it))))
    }

    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let read = || {
            let Some((mut file, mut bytes)) = open(path)? else { return Ok(Vec::new()) };
            file.read_to_end(&mut bytes).map(|_| bytes)
        };
        Self::from_bytes(&read().map_err(|error| Error::io(path, error))?)
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut metadata = Metadata { format: VERSION, values: BTreeMap::new() };
        let mut arrays = Vec::new();
        self.flatten("", &mut metadata.values, &mut arrays);
        let mut tensors =
            vec![(CHECKSUM, TensorView::new(Dtype::U8, vec![4], &[0; 4]).map_err(damaged)?)];
        for (name, bytes) in &arrays {
            tensors.push((
                name,
                TensorView::new(Dtype::F64, vec![bytes.len() / 8], bytes).map_err(damaged)?,
            ));
        }
        let metadata =
            HashMap::from([(KEY.to_owned(), serde_json::to_string(&metadata).map_err(damaged)?)]);
        let mut bytes = safetensors::serialize(tensors, Some(metadata)).map_err(damaged)?;
        bytes.truncate(bytes.len() - 4);
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        Ok(bytes)
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        if bytes.get(8..PREAMBLE) != Some(SIGNATURE) {
            return Err(damaged("kernstream did not write it"));
        }
        let (content, checksum) = bytes.split_at(bytes.len() - 4);
        if crc32fast::hash(content).to_le_bytes() != checksum {
            return Err(damaged("its checksum is wrong, so it was cut short or altered"));
        }
        let (_, header) = SafeTensors::read_metadata(bytes).map_err(damaged)?;
        let text = header.metadata().as_ref().and_then(|it| it.get(KEY)).map_or("", String::as_str);
        let Metadata { format, values } = serde_json::from_str(text).map_err(damaged)?;
        if !(1..=VERSION).contains(&format) {
            return Err(damaged(format!(
                "its format is {format}, and this release reads up to {VERSION}: upgrade kernstream"
            )));
        }

        let mut archive = Self::default();
        for (path, value) in values {
            let (parent, name) = archive.parent_of(&path)?;
            parent.values.insert(name, value);
        }
        let tensors = SafeTensors::deserialize(bytes).map_err(damaged)?;
        for (path, tensor) in tensors.iter().filter(|(_, tensor)| tensor.dtype() == Dtype::F64) {
            let (parent, name) = archive.parent_of(path)?;
            let values = tensor.data().as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes));
            parent.arrays.insert(name, values.collect());
        }
        Ok(archive)
    }

    fn flatten(
        &self,
        prefix: &str,
        values: &mut BTreeMap<String, serde_json::Value>,
        arrays: &mut Vec<(String, Vec<u8>)>,
    ) {
        values.extend(
            self.values.iter().map(|(name, value)| (format!("{prefix}{name}"), value.clone())),
        );
        for (name, array) in &self.arrays {
            arrays.push((
                format!("{prefix}{name}"),
                array.iter().flat_map(|x| x.to_le_bytes()).collect(),
            ));
        }
        for (name, child) in &self.children {
            child.flatten(&format!("{prefix}{name}/"), values, arrays);
        }
    }

    fn parent_of(&mut self, path: &str) -> Result<(&mut Self, String)> {
        let mut names: Vec<_> = path.split('/').map(str::to_owned).collect();
        let name = names
            .pop()
            .filter(|_| names.len() < MAX_DEPTH)
            .ok_or_else(|| damaged("it nests too deeply"))?;
        Ok((
            names.into_iter().fold(self, |parent, name| parent.children.entry(name).or_default()),
            name,
        ))
    }
}

/// The file and its preamble, if it begins as an archive does.
fn open(path: &Path) -> io::Result<Option<(File, Vec<u8>)>> {
    let mut file = File::open(path)?;
    let mut start = Vec::new();
    (&mut file).take(PREAMBLE as u64).read_to_end(&mut start)?;
    Ok((start.len() == PREAMBLE && start.ends_with(SIGNATURE)).then_some((file, start)))
}

fn damaged(cause: impl ToString) -> Error {
    Error::ModelFile(cause.to_string())
}
