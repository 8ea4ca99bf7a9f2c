//! Which columns of a table are inputs, targets and weights.

use std::collections::HashSet;

use super::{
    Batch, DecimalMark, Notice,
    field::Field,
    format::{self, Declared, Medium, Place, Record},
    invalid, list, quote,
    table::Table,
    verbatim::Verbatim,
};
use crate::{
    Error, Result, Schema,
    hash::mix,
    schema::{Column, FileShape, fold},
};

/// The columns of a table by their part in learning.
#[derive(Clone)]
pub struct Roles {
    /// The columns that may give inputs.
    pub inputs: Vec<usize>,
    pub targets: Vec<usize>,
    pub weight: Option<usize>,
}

impl Roles {
    pub fn of_inputs(inputs: Vec<usize>) -> Self {
        Self { inputs, targets: Vec::new(), weight: None }
    }

    /// The roles that the user's options give. The `reserved` columns have another use.
    pub fn choose(table: &mut Table, reserved: &[usize]) -> Result<Self> {
        let options = &table.options;
        let weight = options.weight.as_ref().map(|w| table.select_one("weight", w)).transpose()?;
        let id = table.id_column()?;
        let group = table.group_column()?;
        let mut targets = table.select("target", &options.target)?;
        let mut inputs = table.select("inputs", &options.inputs)?;
        let mut is_free = vec![true; table.names.len()];
        let ignored = table.select("ignore", &options.ignore)?;
        let taken = ignored.iter().chain(reserved).chain(&weight).chain(&id).chain(&group);
        taken.for_each(|&column| is_free[column] = false);
        let row_names = row_names(table);
        if targets.is_empty() {
            let is_left = |c: &usize| is_free[*c] && !inputs.contains(c) && !row_names.contains(c);
            let left: Vec<_> = (0..is_free.len()).filter(is_left).collect();
            targets.push(last_scalar(table, &left)?);
        }
        if let Some(&both) = targets.iter().find(|&&c| Some(c) == weight || reserved.contains(&c)) {
            let name = quote(&table.names[both]);
            return Err(Error::setting("target", format!("{name} already has another use")));
        }
        targets.iter().for_each(|&column| is_free[column] = false);
        if inputs.is_empty() {
            let row_names: Vec<_> = row_names.into_iter().filter(|&c| is_free[c]).collect();
            table.leave_out(&row_names, "holds row names");
            inputs = (0..is_free.len()).filter(|c| is_free[*c] && !row_names.contains(c)).collect();
            leave_out_unreadable(table, &mut inputs);
        }
        inputs.retain(|&column| is_free[column]);
        Ok(Self { inputs, targets, weight })
    }

    /// The targets and weight of `schema`, if the table is to give them, and no inputs yet.
    pub fn matching(table: &Table, schema: &Schema, with_targets: bool) -> Result<Self> {
        if !with_targets {
            return Ok(Self::of_inputs(Vec::new()));
        }
        let targets = find_all(table, schema.targets().iter().map(String::as_str), "target")?;
        let weight = match table.options.weight.as_deref() {
            Some(name) if schema.weight().is_none() => {
                Some(table.select_one("weight", &name.into())?)
            }
            _ => schema.weight().and_then(|name| table.lookup().find(name)),
        };
        Ok(Self { inputs: Vec::new(), targets, weight })
    }

    /// Every column that is read.
    pub fn columns(&self) -> Vec<usize> {
        self.inputs.iter().chain(&self.targets).chain(&self.weight).copied().collect()
    }

    /// The schema of a model that learns these roles' targets from `columns`.
    pub fn schema(&self, table: &Table, columns: Vec<Column>) -> Result<Schema> {
        if columns.is_empty() {
            let target = list(&table.names_of(&self.targets));
            let left_out = table.notices.iter().filter(|n| matches!(n, Notice::LeftOut { .. }));
            let reasons: String = left_out.map(|notice| format!("; {notice}")).collect();
            return Err(invalid(format!("no column is left to predict {target} from{reasons}")));
        }
        let mut schema = Schema::new(columns, &table.names_of(&self.targets))?;
        schema.weight = self.weight.map(|column| table.names[column].clone());
        let is_given_comma = table.options.decimal.map(|mark| mark == DecimalMark::Comma);
        schema.origin = FileShape {
            names: table.names.clone(),
            unnamed: table.header.is_none(),
            missing: table.options.missing.clone(),
            date_format: table.options.date_format.clone(),
            date_orders: table.found.date_orders.clone(),
            has_units: table.options.earlier_columns.is_none().then_some(table.found.has_units),
            keeps_gaps: table.options.keeps_gaps,
            decimal_comma: is_given_comma.or(table.found.has_decimal_comma.then_some(true)),
            ..schema.origin
        };
        Ok(schema)
    }
}

/// The last of `columns` that can be a target, which neither a list nor a map is likely to be.
fn last_scalar(table: &mut Table, columns: &[usize]) -> Result<usize> {
    let is_scalar =
        |&&c: &&usize| !matches!(table.declared[c], Declared::ListItem | Declared::Unreadable(_));
    let target = columns.iter().rfind(is_scalar);
    let &target = target.ok_or_else(|| invalid("no column is left to be the target"))?;
    if columns.last() != Some(&target) {
        let name = quote(&table.names[target]);
        table.assume(format!("took {name} as the target, as no later column holds a number a row"));
    }
    Ok(target)
}

/// Takes out of `columns` those whose type is not read, each with a notice.
pub fn leave_out_unreadable(table: &mut Table, columns: &mut Vec<usize>) {
    columns.retain(|&column| {
        let Declared::Unreadable(reason) = table.declared[column] else { return true };
        table.leave_out(&[column], reason);
        false
    });
}

/// Refuses lists that are longer than the model's, whose ends would pass for further columns.
pub fn check_list_lengths(table: &Table, schema: &Schema) -> Result<()> {
    if table.medium == Medium::Text {
        return Ok(());
    }
    let known: HashSet<_> = schema.origin.names.iter().collect();
    let used: HashSet<_> =
        schema.columns().iter().filter_map(|it| format::list_of(it.name())).collect();
    let unknown = table.names.iter().filter(|name| !known.contains(name));
    match unknown.filter_map(|name| format::list_of(name)).find(|list| used.contains(list)) {
        Some(list) => {
            Err(invalid(format!("the lists in {} are longer than the model's", quote(list))))
        }
        None => Ok(()),
    }
}

/// Refuses a second column under the name of one that the model reads, unless training had it too.
pub fn check_repeated_names(table: &Table, schema: &Schema, with_targets: bool) -> Result<()> {
    let is_read = |name: &str| {
        let targets = schema.targets().iter().filter(|_| with_targets).map(String::as_str);
        schema.columns().iter().map(Column::name).chain(targets).any(|it| fold(it) == fold(name))
    };
    for (written, name) in table.header.iter().flatten().zip(&table.names) {
        if written != name && !schema.origin.names.contains(name) && is_read(written) {
            let problem = "so it is not clear which the model is to read";
            return Err(invalid(format!("two columns are called {}, {problem}", quote(written))));
        }
    }
    Ok(())
}

/// The columns in which R and pandas save the names of rows.
pub fn row_names(table: &Table) -> Vec<usize> {
    let holds_row_names = |(index, name): &(usize, &String)| {
        let is_first =
            *index == 0 && ["", "Unnamed: 0", "...1", "rownames"].contains(&name.as_str());
        is_first
            || name.starts_with("__index_level_")
            || table.declared[*index] == Declared::RowNames
    };
    let header = table.header.iter().flatten().enumerate();
    header.filter(holds_row_names).map(|(index, _)| index).collect()
}

/// The columns called `names`, each of which the model needs as its `role`.
pub fn find_all<'a>(
    table: &Table,
    names: impl Iterator<Item = &'a str>,
    role: &str,
) -> Result<Vec<usize>> {
    let lookup = table.lookup();
    let mut seen = HashSet::new();
    let find = |name| {
        lookup.find(name).filter(|&column| seen.insert(column)).ok_or_else(|| {
            let name = quote(name);
            let found = list(&table.names);
            invalid(match table.medium {
                Medium::Frame => format!("the column {name} is missing"),
                _ => format!("the model's {role} {name} is not among the columns {found}"),
            })
        })
    };
    names.map(find).collect()
}

/// Where either side has no header, names the table's columns as the training file's were, with
/// or without its targets and the columns that went unused.
pub fn name_by_position(table: &mut Table, schema: &Schema) -> Result<()> {
    let lookup = table.lookup();
    let is_named = schema.columns().iter().all(|column| lookup.find(column.name()).is_some());
    if table.header.is_some() && (is_named || !schema.origin.unnamed) {
        return Ok(());
    }
    let inputs: HashSet<_> = schema.columns().iter().map(Column::name).collect();
    let is_target = |name: &String| schema.targets().contains(name);
    let is_input = |name: &String| inputs.contains(name.as_str()) || is_long_column(schema, name);
    let shapes: [&dyn Fn(&String) -> bool; 5] = [
        &|_| true,
        &|name| !is_target(name),
        &|name| is_input(name) || is_target(name),
        &|name| !is_target(name) && Some(name.as_str()) != schema.weight(),
        &is_input,
    ];
    let shapes = shapes.map(|keep| {
        schema.origin.names.iter().filter(|name| keep(name)).cloned().collect::<Vec<_>>()
    });
    let all = shapes[0].len();
    let fewest = shapes[4].len();
    let width = table.names.len();
    let mut fitting = shapes.into_iter().filter(|names| names.len() == width);
    let problem = match (fitting.next(), fitting.next_back()) {
        (Some(names), other) if other.as_ref().is_none_or(|other| *other == names) => {
            if table.header.is_some() || !schema.origin.unnamed {
                table.assume("matched the columns by position, as one of the files has no header");
            }
            table.names = names;
            return Ok(());
        }
        (Some(_), _) => "could be more than one choice of the training file's".into(),
        _ => format!("are neither the training file's {all} nor its {fewest} inputs"),
    };
    Err(invalid(format!("without a header on both sides to go by, the {width} columns {problem}")))
}

fn is_long_column(schema: &Schema, name: &String) -> bool {
    schema.origin.long.as_ref().is_some_and(|long| long.columns.contains(name))
}

/// Reads what a row says about its sample besides the inputs.
#[derive(Clone)]
pub struct Labels {
    targets: Vec<Field>,
    weight: Option<Field>,
    id: Option<usize>,
    group: Option<Field>,
    keeps_unlabelled: bool,
    keeps_gaps: bool,
    skipped: u64,
}

/// What tells a sample from others, and ties it to them.
#[derive(Clone, Default)]
pub struct Tags {
    id: Option<String>,
    group: Option<u64>,
}

/// A sample's targets, then its weight; `None` where one is missing.
pub type LabelValues = Vec<Option<f64>>;

impl Labels {
    /// `field` gives the reader of a column.
    pub fn new(table: &Table, roles: &Roles, field: impl Fn(usize) -> Field) -> Result<Self> {
        let target = |&column: &usize| Field {
            remedy: "correct it, or choose a numeric column with `target`",
            strict: table.options.strict && !table.options.keeps_unlabelled,
            ..field(column)
        };
        Ok(Self {
            targets: roles.targets.iter().map(target).collect(),
            weight: roles.weight.map(&field),
            id: table.id_column()?,
            group: table.group_column()?.map(|column| table.field(column)),
            keeps_unlabelled: table.options.keeps_unlabelled,
            keeps_gaps: table.options.keeps_gaps,
            skipped: 0,
        })
    }

    /// Lets a row lack its targets even in strict mode, as another row may give them.
    pub fn tolerate_missing(&mut self) {
        self.targets.iter_mut().chain(&mut self.weight).for_each(|field| field.strict = false);
    }

    /// How to copy samples of these `inputs` from an array, unless they need tags.
    pub fn verbatim(&self, inputs: &[Field]) -> Option<Verbatim> {
        (self.id.is_none() && self.group.is_none())
            .then(|| Verbatim::new(inputs, &self.targets, self.weight.as_slice()))
    }

    pub fn read(&mut self, record: &Record, outcome: &mut LabelValues) -> Result<()> {
        outcome.clear();
        for field in &mut self.targets {
            outcome.push(field.number(record)?);
        }
        if let Some(field) = &mut self.weight {
            match field.number(record)? {
                Some(..0.0) => return Err(field.error(record, "a weight cannot be negative")),
                weight => outcome.push(weight),
            }
        }
        Ok(())
    }

    pub fn retract(&mut self, place: Place) {
        self.targets.iter_mut().chain(&mut self.weight).for_each(|field| field.retract(place));
    }

    /// Whether a sample has all that it needs. One that has not is counted as skipped.
    pub fn admits(&mut self, outcome: &LabelValues) -> bool {
        let is_kept = self.keeps_unlabelled || self.is_labelled(outcome);
        self.skipped += u64::from(!is_kept);
        is_kept
    }

    #[inline]
    fn is_labelled(&self, outcome: &LabelValues) -> bool {
        let (targets, weight) = outcome.split_at(self.targets.len());
        let has_some = || self.keeps_gaps && targets.iter().any(Option::is_some);
        weight.iter().all(Option::is_some) && (targets.iter().all(Option::is_some) || has_some())
    }

    pub fn tags(&self, record: &Record) -> Tags {
        // A row with no label is a group of its own.
        let group = |field: &Field| match field.spelling.label(record, field.index) {
            Some(label) => label.trim().bytes().fold(0, |state, byte| mix(state, byte.into())),
            None => mix(1, record.place.number),
        };
        Tags {
            id: self.id.map(|column| record.text(column).into_owned()),
            group: self.group.as_ref().map(group),
        }
    }

    /// Completes the sample whose inputs have just been added to `batch`.
    pub fn finish(&self, outcome: &LabelValues, tags: Tags, batch: &mut Batch) {
        let (targets, weight) = outcome.split_at(self.targets.len());
        let is_labelled = self.is_labelled(outcome);
        batch
            .targets
            .extend(targets.iter().map(|it| it.filter(|_| is_labelled).unwrap_or(f64::NAN)));
        batch.weights.extend(weight.iter().map(|it| it.unwrap_or(0.0)));
        batch.ids.extend(tags.id);
        batch.groups.extend(tags.group);
        batch.rows += 1;
    }

    pub fn take_notice(&mut self) -> Option<Notice> {
        let count = std::mem::take(&mut self.skipped);
        (count > 0).then_some(Notice::Skipped { count })
    }
}
