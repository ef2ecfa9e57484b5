//! Resources, functions, builders, structs and enums. Whatever is not generic is `#[inline]`, so that machine code is
//! made only for what a program uses.

use std::collections::BTreeSet;

use super::KEYWORDS;
use super::types::{Place, type_name};
use crate::model::{Enum, Function, Kind, Module, Property, Resource, Returns, Side, Type};
use crate::names::{Namer, snake};
use crate::{commas, lines};

const CONTEXT: &str = "ctx: &purlin::Context";

fn docs(indent: &str, text: &str) -> String {
    lines(text.lines(), |line| format!("{indent}/// {line}").trim_end().to_owned())
}

fn texts<'a>(items: impl IntoIterator<Item = &'a String>) -> String {
    format!("&[{}]", commas(items, |item| format!("{item:?}")))
}

fn with_names<'a>(properties: &'a [Property], reserved: &str) -> Vec<(String, &'a Property)> {
    let mut namer = Namer::avoiding(&[KEYWORDS, reserved]);
    let settable = properties.iter().filter(|property| !property.is_constant);
    settable.map(|property| (namer.claim(snake(&property.key)), property)).collect()
}

fn required(properties: &[Property]) -> Vec<String> {
    let named = with_names(properties, "new").into_iter();
    named.filter(|(_, property)| property.is_required).map(|(name, _)| name).collect()
}

fn angled(count: usize, mut word: impl FnMut(usize) -> String) -> String {
    if count == 0 { String::new() } else { format!("<{}>", commas(0..count, &mut word)) }
}

/// The type parameters of a builder that has all its required inputs, and how they are passed to it.
fn complete(inputs: &[Property]) -> (String, String) {
    let count = required(inputs).len();
    (angled(count, |place| format!("T{place}: b::Given")), angled(count, |place| format!("T{place}")))
}

/// Each stands for a required input that has not been given, and has its name for the compiler to print.
pub fn markers<'a>(builders: impl Iterator<Item = &'a Vec<Property>>) -> String {
    let names = BTreeSet::from_iter(builders.flat_map(|properties| required(properties)));
    let types = lines(&names, |name| format!("    #[derive(Clone)] pub struct {name};"));
    if names.is_empty() { String::new() } else { format!("#[doc(hidden)]\npub mod missing {{\n{types}}}\n") }
}

fn input_impl(generics: &str, wanted: &str, given: &str, body: &str) -> String {
    format!(
        "impl{generics} purlin::Input<{wanted}> for {given} {{\n    type Presence = purlin::Always;\n    \
         #[inline] fn into_property(self) -> purlin::Property<{wanted}> {{ {body} }}\n}}\n"
    )
}

pub fn enumeration(enumeration: &Enum) -> String {
    let (name, mut namer) = (type_name(&enumeration.name), Namer::avoiding(&["Self Unlisted"]));
    let cases = Vec::from_iter(enumeration.cases.iter().map(|case| (namer.claim(case.name.clone()), case)));
    let variants = lines(&cases, |(name, case)| format!("{}    {name},", docs("    ", &case.docs)));
    let writing =
        lines(&cases, |(name, case)| format!("            Self::{name} => b::parse({:?}),", case.value));
    let reading = lines(&cases, |(name, case)| format!("            {:?} => Self::{name},", case.value));
    let as_text = (enumeration.base == Type::String).then_some("String");
    let wanted = [name.as_str(), "purlin::Json"].into_iter().chain(as_text);
    format!(
        "{}#[derive(Clone, Debug, PartialEq)]\n#[non_exhaustive]\npub enum {name} {{\n{variants}    \
         /// A value that the schema did not have.\n    Unlisted(purlin::Json),\n}}\n\
         impl {name} {{\n    #[inline] fn into_json(self) -> purlin::Json {{\n        match self {{\n{writing}            \
         Self::Unlisted(value) => value,\n        }}\n    }}\n}}\n{}\
         impl b::Decode for {name} {{\n    #[inline] fn decode(value: purlin::Json) -> purlin::Result<Self> {{\n        \
         Ok(match value.to_string().as_str() {{\n{reading}            _ => Self::Unlisted(value),\n        }})\n    }}\n}}\n",
        docs("", &enumeration.docs),
        String::from_iter(wanted.map(|wanted| input_impl("", wanted, &name, "b::literal(self.into_json())"))),
    )
}

impl Place<'_> {
    pub fn resource(&self, resource: &Resource) -> String {
        let (name, arguments) = (type_name(&resource.name), format!("{}Args", resource.name));
        let (bounds, passed) = complete(&resource.inputs);
        let kind = if resource.kind == Kind::Component { "Remote" } else { "Custom" };
        let as_reference = "purlin::Input::into_property(purlin::Resource::clone(&self.0))";
        let (inner, wrap) =
            if resource.kind == Kind::Provider { ("Provider", "b::provider") } else { ("Resource", "") };
        let parameters = format!("{CONTEXT}, name: impl Into<String>, args: {arguments}{passed}");
        let get = "    /// Reads an object that exists, and does not manage it.\n    \
                   pub fn get(ctx: &purlin::Context, name: impl Into<String>, id: impl purlin::Input<String, Presence = purlin::Always>, \
                   options: purlin::Options) -> Self { Self(Self::TYPE.get(ctx, name.into(), id.into_property(), options)) }\n";
        let outputs = with_names(&resource.outputs, "new with_options get clone");
        let accessors = lines(outputs, |(method, output)| {
            let (about, kind, key) = (docs("    ", &output.docs), self.output(output, None), &output.key);
            format!(
                "{about}    #[inline] pub fn {method}(&self) -> purlin::Output<{kind}> {{ b::output(&self.0, {key:?}) }}"
            )
        });
        format!(
            "{about}#[derive(Clone, Debug)]\npub struct {name}(purlin::{inner});\nimpl {name} {{\n    \
             const TYPE: b::ResourceType = b::ResourceType {{ package: &{root}PACKAGE, token: {token:?}, kind: b::Kind::{kind}, \
             secret_outputs: {secret}, replace_on_changes: {replacing}, former_types: {former} }};\n    \
             /// Declares one.\n    \
             pub fn new{bounds}({parameters}) -> Self {{ Self::with_options(ctx, name, args, purlin::Options::new()) }}\n    \
             /// Declares one with options.\n    \
             pub fn with_options{bounds}({parameters}, options: purlin::Options) -> Self \
             {{ Self({wrap}(Self::TYPE.declare(ctx, name.into(), args.0, options))) }}\n{get}{accessors}}}\n\
             impl std::ops::Deref for {name} {{\n    type Target = purlin::{inner};\n    \
             #[inline] fn deref(&self) -> &Self::Target {{ &self.0 }}\n}}\n{reference}\n{builder}",
            about = docs("", &resource.docs),
            root = self.root(),
            token = resource.token,
            secret = texts(resource.secret_outputs()),
            replacing = texts(&resource.replace_on_changes),
            former = texts(&resource.former_types),
            get = if resource.kind == Kind::Custom { get } else { "" },
            reference = input_impl("", "purlin::Reference", &name, as_reference),
            builder = self.builder(&arguments, &format!("The inputs of [`{name}`]."), &resource.inputs),
        )
    }

    pub fn function(&self, function: &Function, namer: &mut Namer) -> String {
        let (name, arguments) = (namer.claim(snake(&function.name)), format!("{}Args", function.name));
        let with_options = namer.claim(format!("{name}_with_options"));
        let (bounds, passed) = complete(&function.inputs);
        let parameters = format!("{CONTEXT}, args: {arguments}{passed}");
        let (result, definition) = match &function.result {
            Returns::Value(value) => (self.spell(value, Side::Output), None),
            Returns::Object(fields) => {
                let result = format!("{}Result", function.name);
                let definition = self.structure(&result, &format!("What [`{name}`] gives."), fields, None);
                (result, Some(definition))
            }
        };
        format!(
            "{about}#[inline] pub fn {name}{bounds}({parameters}) -> purlin::Output<{result}> {{ {with_options}(ctx, args, purlin::Options::new()) }}\n\
             /// As [`{name}`], with options.\n\
             #[inline] pub fn {with_options}{bounds}({parameters}, options: purlin::Options) -> purlin::Output<{result}> \
             {{ b::invoke(ctx, (&{root}PACKAGE, {token:?}, {is_wrapped}), args.0, options) }}\n\n{builder}{definition}",
            about = docs("", &function.docs),
            root = self.root(),
            token = function.token,
            is_wrapped = definition.is_none(),
            builder = self.builder(&arguments, &format!("The arguments of [`{name}`]."), &function.inputs),
            definition = definition.unwrap_or_default(),
        )
    }

    pub fn inputs(&self, module: &Module) -> String {
        let objects = || module.inputs.iter().map(|id| &self.model.objects[*id]);
        let definitions = lines(objects(), |object| {
            let (name, (bounds, passed)) = (format!("{}Args", object.name), complete(&object.properties));
            self.builder(&name, &object.docs, &object.properties)
                + &input_impl(&bounds, &name, &format!("{name}{passed}"), "self.0.into_property()")
                + &lines(&object.aliases, |alias| format!("pub use {name} as {alias}Args;"))
        });
        definitions + &markers(objects().map(|object| &object.properties))
    }

    fn builder(&self, name: &str, about: &str, inputs: &[Property]) -> String {
        let required = required(inputs);
        let (count, open) = (required.len(), complete(inputs).1);
        let defaults = inputs.iter().filter_map(|input| Some((&input.key, input.default.as_ref()?)));
        let defaults = String::from_iter(
            defaults.map(|(key, value)| format!(".with::<purlin::Json>({key:?}, b::parse({value:?}))")),
        );
        let setters = lines(with_names(inputs, "new"), |(method, input)| {
            let given = |place| if required[place] == method { "b::Set".into() } else { format!("T{place}") };
            let (presence, note) =
                if input.is_required { (", Presence = purlin::Always", "Required. ") } else { ("", "") };
            format!(
                "{}    pub fn {method}(self, value: impl purlin::Input<{}{presence}>) -> {name}{} \
                 {{ {name}(self.0.{}({:?}, value), std::marker::PhantomData) }}",
                docs("    ", &format!("{note}{}", input.docs)),
                self.spell(&input.r#type, Side::Input),
                angled(count, given),
                if input.is_secret { "with_secret" } else { "with" },
                input.key,
            )
        });
        format!(
            "{}#[derive(Clone)]\n#[must_use]\npub struct {name}{}(b::Fields, std::marker::PhantomData<({})>);\n\
             impl {name}{} {{\n    #[inline] pub fn new() -> Self {{ Self(b::Fields::default(){defaults}, std::marker::PhantomData) }}\n}}\n\
             impl{open} {name}{open} {{\n{setters}}}\n",
            docs("", about),
            angled(count, |place| format!("T{place} = b::Set")),
            String::from_iter((0..count).map(|place| format!("T{place},"))),
            angled(count, |place| format!("missing::{}", required[place])),
        )
    }

    pub fn output_type(&self, id: usize) -> String {
        let object = &self.model.objects[id];
        let name = type_name(&object.name);
        self.structure(&name, &object.docs, &object.properties, Some(id))
            + &lines(&object.aliases, |alias| format!("pub use {name} as {};", type_name(alias)))
    }

    fn structure(&self, name: &str, about: &str, properties: &[Property], id: Option<usize>) -> String {
        let fields = with_names(properties, "");
        let declared = lines(&fields, |(field, property)| {
            format!("{}    pub {field}: {},", docs("    ", &property.docs), self.output(property, id))
        });
        let decoded = lines(&fields, |(field, property)| {
            format!("            {field}: b::field(&mut fields, {:?})?,", property.key)
        });
        let binding = if fields.is_empty() { "_" } else { "mut fields" };
        format!(
            "{}#[derive(Clone, Debug)]\n#[non_exhaustive]\npub struct {name} {{\n{declared}}}\n\
             impl b::Decode for {name} {{\n    #[inline] fn decode(value: purlin::Json) -> purlin::Result<Self> {{\n        \
             let {binding} = b::object(value)?;\n        Ok(Self {{\n{decoded}        }})\n    }}\n}}\n",
            docs("", about),
        )
    }
}
