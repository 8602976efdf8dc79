package ir

import "slices"

// Op is an instruction's operation. Stored IR holds its name, not its number.
type Op uint8

// Instr is one instruction. A jump's operand is an index into the function's code.
type Instr struct {
	Op   Op
	A, B int32
}

// The operations, each with what it takes from and leaves on the stack.
//
// A load or read with B = 1 only borrows: it does not mark a collection as
// shared, so a later update need not copy it. That is right only when the value
// goes straight to OpIndex, OpField or the methods length, contains or get, with
// no call or assignment evaluated in between.
const (
	OpConst      Op = iota // → Consts[A]
	OpNull                 // → null
	OpPop                  // v →
	OpDup                  // v → v v
	OpLoad                 // → slot A; B borrows
	OpStore                // v → ; into slot A
	OpNewCell              // v → ; slot A becomes a fresh cell holding v, for a variable that is captured
	OpLoadCell             // → the value in slot A's cell; B borrows
	OpStoreCell            // v → ; into slot A's cell
	OpLoadState            // → Program.States[A]; B borrows
	OpStoreState           // v → ; into Program.States[A]
	OpUpdate               // keys... v → ; assigns to Program.Places[A]. A field is a string key

	OpAdd          // a b → a+b
	OpSub          // a b → a-b
	OpMul          // a b → a*b
	OpDiv          // a b → a/b
	OpMod          // a b → a%b
	OpNegate       // v → -v
	OpNot          // v → not v
	OpEqual        // a b → a==b
	OpNotEqual     // a b → a!=b
	OpLess         // a b → a<b
	OpLessEqual    // a b → a<=b
	OpGreater      // a b → a>b
	OpGreaterEqual // a b → a>=b
	OpRange        // lo hi → range; A = 1 includes hi

	OpJump        // to A
	OpJumpIfFalse // v → ; to A if v is false
	OpAnd         // to A keeping v if it is false, else v →
	OpOr          // to A keeping v if it is true, else v →
	OpCoalesce    // to A keeping v unless it is null, else v →
	OpJumpIfNull  // v → v; to A if v is null
	OpMark        // notes the stack's height and open blocks in slot A; before a loop that has break or continue
	OpUnwind      // goes back to the mark in slot A, leaving blocks; before the jump of a break or continue
	OpPass        // counts a pass of a while in slots A and A+1; slot A is set to null before the loop
	OpIterate     // v → ; starts walking v, in slots A and A+1
	OpRepeat      // n → ; as OpIterate over 0..n
	OpNext        // → the next item of the walk in slot B; or to A, pushing nothing, when it is over

	OpList        // A items → list
	OpMap         // A pairs of key and value → map
	OpRecord      // one value for each name in Lists[A] → record of Types[B]; the compiler supplies defaults, and leaves out omitted optional fields
	OpVariant     // A values → the variant Consts[B], which has no payload, with them as its payload
	OpInterpolate // A values → their text, joined
	OpEscape      // v → its text made literal by value.Escape A, or as the start of a URL B places down the stack needs
	OpIndex       // v key → v[key]; B borrows
	OpField       // v → v.name, the name being Consts[A]; B borrows
	OpIsVariant   // v → whether v is the variant Consts[A], whatever its payload
	OpPayload     // v → item A of its payload
	OpNoMatch     // v → ; throws match

	OpClosure   // → Funcs[A] as a value, with the cells in the slots its Captures name
	OpCall      // one argument for each parameter, in order, defaults supplied → the result of Funcs[A]
	OpCallValue // f, A arguments → result; Lists[B] has a label or "" for each, or B = -1
	OpMethod    // v, A arguments → result; Lists[B] is the method's name, then a label or "" for each argument
	OpReturn    // v → ; leaves this function
	OpEscapeTo  // v → ; a return inside a lambda: leaves the procedure that made it

	OpTry    // opens a block; a throw inside it goes to A, the block closed, with the error pushed
	OpRetry  // as OpTry around one attempt of a retry, but catches only GenError
	OpBudget // spend steps tool_calls → ; opens a block; each is null if not given
	OpLeave  // closes the innermost block, leaving the stack alone
	OpThrow  // v → ; a record with a message is thrown as it is
	OpReply  // v →
	OpHalt   // v →
	OpEmit   // v →

	OpGen      // prompt options → value of Program.GenTypes[A], or text if A = -1; options is a map or null
	OpDelegate // goal options → text; options is a map or null, in which tools is a list of names (see Agent.Tools)
	OpSpawn    // f → future; f is a FuncThunk
	OpAwait    // future → value
	OpParallel // one FuncThunk for each label in Lists[A] → record
	OpTool     // arguments as a map → result of the pack or MCP tool named Consts[A]
	OpBuiltin  // B arguments → result of Builtin A
	OpEnv      // → the sealed value of the variable named Consts[A]
	OpAsk      // question options → value of Program.GenTypes[A], or text if A = -1; options is a map or null
	OpReceive  // name options → as OpAsk; the name is Consts[B], or B = -1 if it is computed

	OpFinally // opens a block; each way out of it but OpLeave goes to A, the block closed, with a value and that way pushed
	OpResume  // v way → ; goes on leaving in that way, or → v if way is null

	// OpCount is how many operations there are.
	OpCount
)

var opNames = [OpCount]string{
	"const", "null", "pop", "dup", "load", "store", "new_cell", "load_cell", "store_cell", "load_state", "store_state", "update",
	"add", "sub", "mul", "div", "mod", "negate", "not", "equal", "not_equal", "less", "less_equal", "greater", "greater_equal", "range",
	"jump", "jump_if_false", "and", "or", "coalesce", "jump_if_null", "mark", "unwind", "pass", "iterate", "repeat", "next",
	"list", "map", "record", "variant", "interpolate", "escape", "index", "field", "is_variant", "payload", "no_match",
	"closure", "call", "call_value", "method", "return", "escape_to",
	"try", "retry", "budget", "leave", "throw", "reply", "halt", "emit",
	"gen", "delegate", "spawn", "await", "parallel", "tool", "builtin", "env", "ask", "receive",
	"finally", "resume",
}

// Branches reports whether the code may go on at the instruction A.
func (op Op) Branches() bool {
	return slices.Contains([]Op{OpJump, OpJumpIfFalse, OpAnd, OpOr, OpCoalesce, OpJumpIfNull, OpNext, OpTry, OpRetry, OpFinally}, op)
}

func (op Op) String() string { return opNames[op] }

// Builtin is OpBuiltin's operand. The numbers are stored, so new ones go last.
type Builtin int32

// The builtins, with their arguments in order. One that is not given is null.
const (
	BuiltinRemember   Builtin = iota // key (null for a bare text), value → null
	BuiltinForget                    // key → null
	BuiltinRecall                    // query → map
	BuiltinRecallOne                 // query → value or null
	BuiltinHTTP                      // method in upper case, url, headers, body, check, and perhaps retries and full → body
	BuiltinShell                     // command, check → stdout
	BuiltinSleep                     // duration → null
	BuiltinApprove                   // summary → true, or throws denied
	BuiltinRunID                     // → str
	BuiltinRunSession                // → str
	BuiltinRunSpend                  // → money
	BuiltinNow                       // → time
	BuiltinUUID                      // → str
	BuiltinMin                       // a, b → the lesser
	BuiltinMax                       // a, b → the greater

	builtinCount
)
