//! Classes and functions. Whatever a property could shadow is reached through a name with an underscore.

use super::{KEYWORDS, dotted};
use crate::model::{Function, Kind, Model, Module, Property, Resource, Returns, Side, Type};
use crate::names::{Namer, snake};
use crate::{commas, lines, quoted};

/// The names that a file exports, and its text.
pub type Part = (Vec<String>, String);

const RESERVED: &str = "pulumi self";
/// Of a resource, and of its constructor.
const OF_RESOURCES: &str =
    "get get_provider opts pulumi_resource_name pulumi_resource_type register_outputs resource_name";
const OF_DICTS: [&str; 11] =
    ["clear", "copy", "fromkeys", "get", "items", "keys", "pop", "popitem", "setdefault", "update", "values"];

fn docs(indent: &str, text: &str) -> String {
    let escaped = text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', &format!("\n{indent}"));
    if text.is_empty() { String::new() } else { format!("{indent}\"\"\"{escaped}\"\"\"\n") }
}

fn literal(json: &str) -> &str {
    match json {
        "true" => "True",
        "false" => "False",
        other => other,
    }
}

fn with_names<'a>(properties: &'a [Property], reserved: &str) -> Vec<(String, &'a Property)> {
    let mut namer = Namer::avoiding(&[KEYWORDS, RESERVED, reserved]);
    let mut named =
        Vec::from_iter(properties.iter().map(|property| (namer.claim(snake(&property.key)), property)));
    // The SDK wants those without a default first.
    named.sort_by_key(|(_, property)| !property.is_required);
    named
}

fn class_name(name: &str) -> String {
    if ["None", "True", "False"].contains(&name) { format!("{name}_") } else { name.to_owned() }
}

fn spell(model: &Model, r#type: &Type, side: Side) -> String {
    let inner =
        |item| if side == Side::Input { taking_outputs(model, item) } else { spell(model, item, side) };
    match r#type {
        Type::Bool => "_builtins.bool".into(),
        Type::Integer => "_builtins.int".into(),
        Type::Number => "_builtins.float".into(),
        Type::String => "_builtins.str".into(),
        Type::Any => "_t.Any".into(),
        Type::Asset => "_t.Union[pulumi.Asset, pulumi.Archive]".into(),
        Type::Archive => "pulumi.Archive".into(),
        Type::Resource(token) => match model.resource(token) {
            Some((path, resource)) => format!("_root{}.{}", dotted(path), class_name(&resource.name)),
            None => "pulumi.Resource".into(),
        },
        Type::List(item) => format!("_t.Sequence[{}]", inner(item)),
        Type::Map(item) => format!("_t.Mapping[_builtins.str, {}]", inner(item)),
        Type::Enum(id) => {
            format!("_root{}.{}", dotted(&model.enums[*id].module), class_name(&model.enums[*id].name))
        }
        Type::Union(members) => format!("_t.Union[{}]", commas(members, |member| spell(model, member, side))),
        Type::Object(id) => {
            let (module, name) = (dotted(&model.objects[*id].module), &model.objects[*id].name);
            match side {
                Side::Input => format!("_t.Union[_root{module}.{name}Args, _root{module}.{name}ArgsDict]"),
                Side::Output => format!("_root{module}.outputs.{}", class_name(name)),
            }
        }
    }
}

fn taking_outputs(model: &Model, r#type: &Type) -> String {
    if *r#type == Type::Any {
        "_t.Any".into()
    } else {
        format!("pulumi.Input[{}]", spell(model, r#type, Side::Input))
    }
}

fn annotation(model: &Model, property: &Property, side: Side) -> String {
    let is_plain = side == Side::Output || property.is_plain;
    let kind =
        if is_plain { spell(model, &property.r#type, side) } else { taking_outputs(model, &property.r#type) };
    if property.is_required { kind } else { format!("_t.Optional[{kind}]") }
}

/// A class whose constructor the SDK makes from its fields.
fn data_class(
    model: &Model,
    (name, about): (&str, &str),
    fields: &[(String, &Property)],
    side: Side,
) -> String {
    let field = |(name, property): &(String, &Property)| {
        let (kind, key) = (annotation(model, property, side), quoted(&property.key));
        let default = property.default.as_deref().map_or("None", literal);
        let default = if property.is_required { String::new() } else { format!(", default={default}") };
        let shadows = side == Side::Output && OF_DICTS.contains(&name.as_str());
        let ignore = if shadows { "  # type: ignore" } else { "" };
        let about = docs("    ", &property.docs);
        format!("    {name}: {kind} = _utilities.field({key}{default}){ignore}\n{about}")
    };
    let head = if side == Side::Input {
        format!("input_type\nclass {name}")
    } else {
        format!("output_type\nclass {name}(_t.Dict[str, _t.Any])")
    };
    let body = docs("    ", about) + &String::from_iter(fields.iter().map(field));
    format!("@_utilities.{head}:\n{}\n", if body.is_empty() { "    pass\n" } else { &body })
}

fn parameters(model: &Model, indent: &str, fields: &[(String, &Property)]) -> String {
    let each = lines(fields, |(name, property)| {
        let default = if property.is_required { "" } else { " = None" };
        format!("{indent}{name}: {}{default},", annotation(model, property, Side::Input))
    });
    if fields.is_empty() { each } else { format!("{indent}*,\n{each}") }
}

pub fn enums(model: &Model, module: &Module) -> Part {
    let all = || module.enums.iter().map(|id| &model.enums[*id]);
    let text = lines(all(), |enumeration| {
        let base = if matches!(enumeration.base, Type::Bool | Type::Any) {
            String::new()
        } else {
            spell(model, &enumeration.base, Side::Output) + ", "
        };
        let mut namer = Namer::default();
        let cases = enumeration.cases.iter().map(|case| {
            let name = namer.claim(snake(&case.name).to_uppercase());
            format!("    {name} = {}\n{}", literal(&case.value), docs("    ", &case.docs))
        });
        let (name, about) = (class_name(&enumeration.name), docs("    ", &enumeration.docs));
        format!("class {name}({base}_enum.Enum):\n{about}{}\n", String::from_iter(cases))
    });
    (all().map(|enumeration| class_name(&enumeration.name)).collect(), text)
}

pub fn inputs(model: &Model, module: &Module) -> Part {
    let all = || module.inputs.iter().map(|id| &model.objects[*id]);
    let text = lines(all(), |object| {
        let (name, fields) = (format!("{}Args", object.name), with_names(&object.properties, ""));
        let keys = lines(&fields, |(key, field)| {
            let kind = annotation(model, field, Side::Input);
            let kind = if field.is_required { format!("_te.Required[{kind}]") } else { kind };
            format!("        {key}: {kind}")
        });
        // At run time the SDK looks for a plain dict beside the class.
        let dictionary = format!(
            "if _t.TYPE_CHECKING:\n    class {name}Dict(_t.TypedDict, total=False):\n{}else:\n    {name}Dict = dict[str, _t.Any]\n",
            if keys.is_empty() { "        pass\n" } else { &keys }
        );
        let aliases =
            lines(&object.aliases, |alias| format!("{alias}Args = {name}\n{alias}ArgsDict = {name}Dict"));
        data_class(model, (&name, &object.docs), &fields, Side::Input) + &dictionary + &aliases + "\n"
    });
    let names = all().flat_map(|object| object.aliases.iter().chain([&object.name]));
    (names.flat_map(|name| [format!("{name}Args"), format!("{name}ArgsDict")]).collect(), text)
}

pub fn outputs(model: &Model, module: &Module) -> Part {
    let all = || module.outputs.iter().map(|id| &model.objects[*id]);
    let text = lines(all(), |object| {
        let name = class_name(&object.name);
        data_class(model, (&name, &object.docs), &with_names(&object.properties, ""), Side::Output)
            + &lines(&object.aliases, |alias| format!("{} = {name}", class_name(alias)))
    });
    let names = all().flat_map(|object| object.aliases.iter().chain([&object.name]));
    (names.map(|name| class_name(name)).collect(), text)
}

/// `is_taken` says that an input type of its module has its name, and so that of its arguments.
pub fn resource(model: &Model, resource: &Resource, is_taken: bool) -> Part {
    let name = class_name(&resource.name);
    let arguments = format!("{}{}Args", resource.name, if is_taken { "Init" } else { "" });
    let inputs = with_names(&resource.inputs, OF_RESOURCES);
    let outputs = with_names(&resource.outputs, OF_RESOURCES);
    let base = resource.kind.base_class();
    let attributes = outputs.iter().map(|(name, output)| {
        let kind = annotation(model, output, Side::Output);
        let (key, about) = (quoted(&output.key), docs("    ", &output.docs));
        format!("    {name}: pulumi.Output[{kind}] = _utilities.field({key})\n{about}")
    });
    let options = "opts: _t.Optional[pulumi.ResourceOptions] = None";
    let get = format!(
        "\n    @staticmethod\n    def get(resource_name: _builtins.str, id: pulumi.Input[_builtins.str], {options}) -> {name}:\n        \
         \"\"\"Reads an object that exists, and does not manage it.\"\"\"\n        \
         return _t.cast({name}, _TYPE.get({name}, resource_name, id, opts))\n"
    );
    let text = format!(
        "{}\n_TYPE = _utilities.ResourceType(\n    token={},\n    arguments={arguments},\n    outputs=[{}],\n    secret_inputs=[{}],\n    \
         secret_outputs=[{}],\n    replace_on_changes=[{}],\n    former_types=[{}],\n)\n\n\n\
         class {name}(pulumi.{base}):\n{}{}\n    @_t.overload\n    def __init__(\n        self,\n        resource_name: _builtins.str,\n        \
         {options},\n{}    ) -> None: ...\n    @_t.overload\n    \
         def __init__(self, resource_name: _builtins.str, args: {arguments}, {options}) -> None: ...\n    \
         def __init__(self, resource_name: _builtins.str, *args: _t.Any, **kwargs: _t.Any) -> None:\n        \
         _TYPE.declare(self, resource_name, args, kwargs)\n{}",
        data_class(model, (&arguments, &format!("The inputs of {name}.")), &inputs, Side::Input),
        quoted(&resource.token),
        commas(&outputs, |(name, _)| quoted(name)),
        commas(inputs.iter().filter(|(_, input)| input.is_secret), |(name, _)| quoted(name)),
        commas(resource.secret_outputs(), quoted),
        commas(&resource.replace_on_changes, quoted),
        commas(&resource.former_types, quoted),
        docs("    ", &resource.docs),
        String::from_iter(attributes),
        parameters(model, "        ", &inputs),
        if resource.kind == Kind::Custom { &get } else { "" },
    );
    (vec![arguments, name], text)
}

pub fn function(model: &Model, function: &Function, name: &str) -> Part {
    let inputs = with_names(&function.inputs, "opts");
    let mut exports = vec![name.to_owned(), format!("{name}_output")];
    let mut text = data_class(model, ("_Arguments", ""), &inputs, Side::Input);
    let (result, class) = match &function.result {
        Returns::Value(value) => (spell(model, value, Side::Output), "None".to_owned()),
        Returns::Object(fields) => {
            let result = format!("{}Result", function.name);
            let about = format!("What {name} gives.");
            text += &data_class(model, (&result, &about), &with_names(fields, ""), Side::Output);
            exports.push(result.clone());
            (result.clone(), result)
        }
    };
    let given = commas(&inputs, |(name, _)| format!("{}: {name}", quoted(name)));
    let parameters = parameters(model, "    ", &inputs);
    let star = if inputs.is_empty() { "    *,\n" } else { "" };
    let either_options = "_t.Union[pulumi.InvokeOptions, pulumi.InvokeOutputOptions]";
    for (ending, options, result) in [
        ("", "pulumi.InvokeOptions", result.clone()),
        ("_output", either_options, format!("pulumi.Output[{result}]")),
    ] {
        text += &format!(
            "\ndef {name}{ending}(\n{star}{parameters}    opts: _t.Optional[{options}] = None,\n) -> {result}:\n{}    \
             _result: {result} = _utilities.invoke{ending}({}, _Arguments, {{{given}}}, {class}, opts)\n    return _result\n\n",
            docs("    ", &function.docs),
            quoted(&function.token),
        );
    }
    (exports, text)
}
