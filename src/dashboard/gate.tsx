import type { RegressionGate } from "../dogfood/regression.ts";
import { casePath, dogfoodPath } from "./requests.ts";

/** One of the gate's messages, with each dogfood session and failure case that it names as a link. */
const Linked = ({ message }: { message: string }) => (
  <>
    {message.split(/(?<=[( ])((?:dogfood|case)_[\w-]+)(?=[,) ])/).map((part, at) =>
      at % 2 ? (
        <a class="in-text" href={(part.startsWith("case") ? casePath : dogfoodPath)(part)}>
          {part}
        </a>
      ) : (
        part
      ),
    )}
  </>
);

export const linked = (findings: { message: string }[]) => findings.map(({ message }) => <Linked message={message} />);

/** Every reason for which the gate fails. */
export const failuresOf = ({ regressions, blockingCases }: RegressionGate) =>
  linked([...regressions, ...blockingCases]);
