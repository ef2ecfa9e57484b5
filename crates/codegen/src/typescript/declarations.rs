//! The `.d.ts` files. Every named type is reached from the package's root, so that no name can shadow another.

use super::{folder_of, function_names, is_optional, module_name};
use crate::model::{Function, Kind, Model, Module, ModulePath, Property, Resource, Returns, Side, Type};
use crate::{lines, quoted};

/// Members that every resource has.
const OF_RESOURCES: [&str; 4] = ["constructor", "getProvider", "getData", "initialize"];

fn imports(depth: usize) -> String {
    let root = if depth == 0 { "./".into() } else { "../".repeat(depth) };
    format!("import type * as _root from \"{root}index\";\nimport * as _pulumi from \"@pulumi/pulumi\";\n\n")
}

fn docs(indent: &str, text: &str) -> String {
    let body = lines(text.replace("*/", "*\\/").lines(), |line| format!("{indent} * {line}"));
    if text.is_empty() { body } else { format!("{indent}/**\n{body}{indent} */\n") }
}

fn dotted(path: &[String]) -> String {
    folder_of(path).replace('/', ".")
}

fn spell(model: &Model, r#type: &Type, side: Side) -> String {
    let inner =
        |item| if side == Side::Input { taking_outputs(model, item) } else { spell(model, item, side) };
    match r#type {
        Type::Bool => "boolean".into(),
        Type::Integer | Type::Number => "number".into(),
        Type::String => "string".into(),
        Type::Any => "any".into(),
        Type::Asset => "(_pulumi.asset.Asset | _pulumi.asset.Archive)".into(),
        Type::Archive => "_pulumi.asset.Archive".into(),
        Type::Resource(token) => match model.resource(token) {
            Some((path, resource)) => format!("_root.{}{}", dotted(path), resource.name),
            None => "_pulumi.Resource".into(),
        },
        Type::List(item) => format!("{}[]", inner(item)),
        Type::Map(item) => format!("{{ [key: string]: {} }}", inner(item)),
        Type::Enum(id) => format!("_root.{}{}", dotted(&model.enums[*id].module), model.enums[*id].name),
        Type::Union(members) => {
            let members = Vec::from_iter(members.iter().map(|member| spell(model, member, side)));
            format!("({})", members.join(" | "))
        }
        Type::Object(id) => {
            let (object, file) = (&model.objects[*id], if side == Side::Input { "input" } else { "output" });
            format!("_root.types.{file}.{}{}", dotted(&object.module), object.name)
        }
    }
}

fn taking_outputs(model: &Model, r#type: &Type) -> String {
    if *r#type == Type::Any {
        "any".into()
    } else {
        format!("_pulumi.Input<{}>", spell(model, r#type, Side::Input))
    }
}

fn interface(model: &Model, (name, about): (&str, &str), properties: &[Property], side: Side) -> String {
    let members = lines(properties, |property| {
        let is_plain = side == Side::Output || property.is_plain;
        let kind = if is_plain {
            spell(model, &property.r#type, side)
        } else {
            taking_outputs(model, &property.r#type)
        };
        let (mark, absent) = if property.is_required { ("", "") } else { ("?", " | undefined") };
        format!("{}  {}{mark}: {kind}{absent};", docs("  ", &property.docs), quoted(&property.key))
    });
    format!("{}export interface {name} {{\n{members}}}\n", docs("", about))
}

/// `types/input.d.ts` or `types/output.d.ts`, with a namespace for each module.
pub fn objects(model: &Model, side: Side) -> String {
    let namespaces = lines(&model.modules, |(path, module)| {
        let ids = if side == Side::Input { &module.inputs } else { &module.outputs };
        let body = lines(ids.iter().map(|id| &model.objects[*id]), |object| {
            interface(model, (&object.name, &object.docs), &object.properties, side)
                + &lines(&object.aliases, |alias| format!("export type {alias} = {};", object.name))
        });
        let name = dotted(path);
        if path.is_empty() || ids.is_empty() {
            body
        } else {
            format!("export declare namespace {} {{\n{body}}}", name.trim_end_matches('.'))
        }
    });
    imports(1) + &namespaces
}

pub fn module(model: &Model, path: &ModulePath, module: &Module) -> String {
    let children = model.children(path).map(|name| module_name(name));
    let children = lines(children.chain(path.is_empty().then(|| "types".into())), |name| {
        format!("export * as {name} from \"./{name}/index\";")
    });
    let enums = lines(module.enums.iter().map(|id| &model.enums[*id]), |enumeration| {
        let cases = lines(&enumeration.cases, |case| {
            format!("{}  readonly {}: {};", docs("  ", &case.docs), case.name, case.value)
        });
        format!(
            "{1}export declare const {0}: {{\n{cases}}};\nexport type {0} = (typeof {0})[keyof typeof {0}];",
            enumeration.name,
            docs("", &enumeration.docs)
        )
    });
    let functions = module.functions.iter().zip(function_names(model, path, module));
    format!(
        "{}{children}\n{}{}{enums}",
        imports(path.len()),
        lines(&module.resources, |resource| declare_resource(model, resource)),
        lines(functions, |(function, names)| declare_function(model, function, names))
    )
}

fn declare_resource(model: &Model, resource: &Resource) -> String {
    let (name, optional) = (&resource.name, is_optional(&resource.inputs));
    let base = resource.kind.base_class();
    let options =
        if resource.kind == Kind::Provider { "ResourceOptions".into() } else { format!("{base}Options") };
    let outputs = resource.outputs.iter().filter(|output| !OF_RESOURCES.contains(&output.key.as_str()));
    let outputs = lines(outputs, |output| {
        let (about, key) = (docs("  ", &output.docs), quoted(&output.key));
        let kind = spell(model, &output.r#type, Side::Output);
        let absent = if output.is_required { "" } else { " | undefined" };
        format!("{about}  readonly {key}: _pulumi.Output<{kind}{absent}>;")
    });
    let get = format!(
        "  /** Reads an object that exists, and does not manage it. */\n  \
         static get(name: string, id: _pulumi.Input<_pulumi.ID>, state?: globalThis.Partial<{name}Args>, opts?: _pulumi.{options}): {name};\n"
    );
    format!(
        "{}export declare class {name} extends _pulumi.{base} {{\n  \
         constructor(name: string, args{optional}: {name}Args, opts?: _pulumi.{options});\n  \
         static isInstance(value: any): value is {name};\n{}{outputs}}}\n{}",
        docs("", &resource.docs),
        if resource.kind == Kind::Custom { &get } else { "" },
        interface(model, (&format!("{name}Args"), ""), &resource.inputs, Side::Input),
    )
}

fn declare_function(model: &Model, function: &Function, [plain, output]: [String; 2]) -> String {
    let (arguments, about, optional) =
        (format!("{}Args", function.name), docs("", &function.docs), is_optional(&function.inputs));
    let (result, definition) = match &function.result {
        Returns::Value(value) => (spell(model, value, Side::Output), String::new()),
        Returns::Object(fields) => {
            let result = format!("{}Result", function.name);
            (result.clone(), interface(model, (&result, ""), fields, Side::Output))
        }
    };
    format!(
        "{about}export declare function {plain}(args{optional}: {arguments}, opts?: _pulumi.InvokeOptions): globalThis.Promise<{result}>;\n\
         {about}export declare function {output}(args{optional}: {arguments}, opts?: _pulumi.InvokeOutputOptions): _pulumi.Output<{result}>;\n\
         {}export type {}OutputArgs = {arguments};\n{definition}",
        interface(model, (&arguments, ""), &function.inputs, Side::Input),
        function.name,
    )
}
