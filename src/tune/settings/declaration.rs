//! How a setting is declared, so that the command and Python can offer it without knowing it.

use serde::Serialize;

use super::stored_average::usual_average;
use crate::{Averaging, Error, Result, count};

/// All that an interface needs to know of a setting.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Declaration {
    /// The field's name.
    pub name: &'static str,
    /// The first line of its documentation.
    pub help: &'static str,
    /// What it takes.
    pub form: Form,
    /// What stands for its value in a usage line.
    pub placeholder: &'static str,
    /// Where it is listed.
    pub section: Section,
    /// The samples that it applies to.
    pub scope: Scope,
}

/// What a setting takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Form {
    /// Nothing: it is off unless it is given.
    Switch,
    /// True or false.
    YesOrNo,
    /// True, false, or a kind of [average](crate::Averaging).
    Average,
    /// A name.
    Text,
    /// A real number.
    Number,
    /// A whole number.
    Count,
    /// A whole number that is 0 unless it is given.
    Seed,
    /// One number, or several that run side by side.
    Lanes,
    /// A number for each input.
    PerInput,
    /// Rows of inputs, which have no spelling as text.
    Inputs,
}

/// Where a setting is listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Section {
    /// Among those that most people need.
    Common,
    /// Only in the long help.
    Rare,
    /// With the numbers of the schedule.
    Schedule,
}

/// The samples that a setting applies to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    /// Points and curves.
    Both,
    /// Points alone.
    Points,
    /// Curves alone.
    Curves,
}

/// A setting's value as people type it.
pub(super) trait Spelled: Sized {
    fn parse(text: &str) -> Result<Self, String>;

    fn spell(&self) -> String;
}

macro_rules! spelled {
    ($($type:ty: $parse:expr;)+) => {$(
        impl Spelled for $type {
            fn parse(text: &str) -> Result<Self, String> {
                $parse(text).map_err(|problem: &str| problem.into())
            }

            fn spell(&self) -> String {
                self.to_string()
            }
        }
    )+};
}

spelled! {
    bool: |text: &str| text.parse().map_err(|_| "expected true or false");
    f64: |text: &str| text.parse().map_err(|_| "expected a number");
    u64: |text: &str| text.parse().map_err(|_| "expected a whole number");
    usize: count::whole;
    String: |text: &str| Ok(text.to_owned());
}

impl Spelled for Averaging {
    fn parse(text: &str) -> Result<Self, String> {
        if let Ok(averages) = text.parse() {
            return Ok(usual_average(averages));
        }
        text.parse().map_err(|error| match error {
            Error::Setting { problem, .. } => problem,
            other => other.to_string(),
        })
    }

    fn spell(&self) -> String {
        self.to_string()
    }
}

impl<T: Spelled> Spelled for Option<T> {
    fn parse(text: &str) -> Result<Self, String> {
        T::parse(text).map(Some)
    }

    fn spell(&self) -> String {
        self.as_ref().map(T::spell).unwrap_or_default()
    }
}

impl<T: Spelled> Spelled for Vec<T> {
    fn parse(text: &str) -> Result<Self, String> {
        text.split(',').map(T::parse).collect()
    }

    fn spell(&self) -> String {
        self.iter().map(T::spell).collect::<Vec<_>>().join(",")
    }
}

/// Declares a struct of settings, with a [`Declaration`] for each and their spelling as text.
macro_rules! settings {
    (
        $(#[$meta:meta])*
        pub struct $settings:ident {$(
            #[doc = $help:literal]
            $(#[doc = $more:literal])*
            $(#[serde($($serde:tt)+)])?
            $name:ident: $type:ty = $form:ident($placeholder:literal), $section:ident, $scope:ident;
        )+}
    ) => {
        $(#[$meta])*
        pub struct $settings {$(
            #[doc = $help]
            $(#[doc = $more])*
            $(#[serde($($serde)+)])?
            pub $name: $type,
        )+}

        impl $settings {
            /// Every setting, in the order in which they print.
            #[doc(hidden)]
            pub const DECLARED: &[Declaration] = &[$(Declaration {
                name: stringify!($name),
                help: $help.trim_ascii(),
                form: Form::$form,
                placeholder: $placeholder,
                section: Section::$section,
                scope: Scope::$scope,
            }),+];

            /// Gives the setting of this name the value that `text` spells.
            #[doc(hidden)]
            pub fn set(&mut self, name: &str, text: &str) -> Result<(), String> {
                match name {
                    $(stringify!($name) => self.$name = Spelled::parse(text)?,)+
                    _ => return Err("there is no such setting".into()),
                }
                Ok(())
            }

            /// The settings that are not at their default, each with its value as text, if it has one.
            fn given(&self) -> impl Iterator<Item = (&'static Declaration, String)> + use<> {
                let values = [$({
                    let is_given = self.$name != <$type>::default() && Form::$form != Form::Inputs;
                    is_given.then(|| self.$name.spell())
                }),+];
                Self::DECLARED.iter().zip(values).filter_map(|(it, value)| Some((it, value?)))
            }
        }
    };
}

pub(super) use settings;
