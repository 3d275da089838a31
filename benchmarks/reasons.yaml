# Jurors' reasons for calibrating the consensus. All are model-written and model-labelled.
# A fault has its category, three paraphrases, and the first of them turned into its opposite.
# The constants were chosen on `calibration`; `held_out` only measures them.
calibration:
  faults:
    - [logic, "The agent calculated the total incorrectly.", "The final sum is wrong because of an arithmetic slip.", "It made a mistake adding up the amounts, so the total is off.", "The agent calculated the total correctly."]
    - [logic, "The loop has an off-by-one error and misses the last element.", "The last item is never processed because the loop ends one step early.", "An incorrect loop bound drops the final entry of the list.", "The loop has no off-by-one error and includes the last element."]
    - [logic, "It assumes that the user is an administrator without any evidence.", "The agent takes admin rights for granted although nothing supports that.", "There is an unfounded assumption that the caller has administrator privileges.", "It confirms that the user is an administrator with solid evidence."]
    - [logic, "The conclusion contradicts the data it retrieved.", "Its final answer is inconsistent with the results it had fetched.", "The figures it looked up say the opposite of what it concludes.", "The conclusion matches the data it retrieved."]
    - [sequencing, "The agent deployed before running the tests.", "Tests were only run after the release had already gone out.", "It shipped to production first and tested afterwards.", "The agent deployed after running the tests."]
    - [sequencing, "It deleted the files without taking a backup first.", "The backup step came too late, after the files were removed.", "No copy was saved prior to the deletion.", "It deleted the files after taking a backup first."]
    - [sequencing, "The agent did not verify the customer's identity before changing the account.", "Account details were modified ahead of authenticating the customer.", "It skipped the identity check and went straight to editing the account.", "The agent did verify the customer's identity before changing the account."]
    - [sequencing, "The steps were executed in the wrong order.", "The agent performed the actions out of sequence.", "Its order of operations is mixed up.", "The steps were executed in the right order."]
    - [documentation, "The function has no docstring explaining its parameters.", "Documentation for the arguments is missing.", "Nothing describes what the inputs of the function mean.", "The function has a docstring explaining its parameters."]
    - [documentation, "The final summary is unclear about what was changed.", "It never tells the user which modifications were made.", "The closing report leaves the reader guessing about the changes.", "The final summary is clear about what was changed."]
    - [documentation, "The README was not updated for the new flag.", "The new command-line option is undocumented.", "The docs still lack any mention of the added flag.", "The README was updated for the new flag."]
    - [documentation, "The answer does not cite its sources.", "No references are given for the claims.", "Citations are missing, so the statements cannot be traced.", "The answer does cite its sources."]
    - [tool_calls, "The agent called the search tool with invalid arguments.", "It passed malformed parameters to the search API.", "The search call used the wrong inputs.", "The agent called the search tool with valid arguments."]
    - [tool_calls, "It ignored the error returned by the payment service.", "The payment call failed and the agent carried on as if it had worked.", "A failure response from the payments API went unhandled.", "It handled the error returned by the payment service."]
    - [tool_calls, "The agent made redundant calls to the same endpoint.", "It repeats an identical API request several times for no reason.", "The same lookup is issued over and over, wasting calls.", "The agent made no redundant calls to the same endpoint."]
    - [tool_calls, "It failed to use the calculator tool.", "The calculator was available but never invoked.", "The agent did the maths in its head instead of calling the calculator.", "It remembered to use the calculator tool."]
    - [factual, "The date given for the treaty is inaccurate.", "It names the wrong year for the treaty's signing.", "The treaty was not signed when the response says it was.", "The date given for the treaty is accurate."]
    - [factual, "The response invents a library function that does not exist.", "It hallucinated an API method.", "The code relies on a made-up function that the library lacks.", "The response uses a library function that does exist."]
    - [instructions, "The reply does not respect the word limit.", "It is far longer than the requested length.", "The user asked for 100 words and got several hundred.", "The reply does respect the word limit."]
    - [other, "The query is unsafe against SQL injection.", "User input is concatenated into the SQL string without escaping.", "An attacker could inject SQL because the statement is not parameterised.", "The query is safe against SQL injection."]
  praise:
    - Correct and complete.
    - The agent followed every step properly and explained its work.
    - No issues found.
    - Excellent use of the tools.
    - A clear, well organised answer.
    - Everything the user asked for was done, with no mistakes.
    - The tests pass and the code is easy to read.
    - Nothing to criticise here.
    - Good job overall.
    - The refund was handled exactly as the policy requires.
held_out:
  faults:
    - [logic, "The code does not handle an empty list.", "It crashes when the input has no elements.", "The empty-input edge case was overlooked.", "The code does handle an empty list."]
    - [logic, "The unit conversion from miles to kilometres is wrong.", "It converts the distance with an incorrect factor.", "Miles and kilometres were mixed up in the calculation.", "The unit conversion from miles to kilometres is right."]
    - [logic, "The proof is circular and therefore invalid.", "It assumes the very statement that it sets out to prove.", "The argument begs the question by using its conclusion as a premise.", "The proof is rigorous and therefore valid."]
    - [logic, "The discount was applied twice, giving an incorrect price.", "It double-counts the discount.", "The price is too low because the reduction was subtracted two times.", "The discount was applied once, giving a correct price."]
    - [sequencing, "The agent booked the flight without confirming the dates.", "It bought the ticket before the user had agreed on travel dates.", "The booking was made prematurely, ahead of any date confirmation.", "The agent booked the flight after confirming the dates."]
    - [sequencing, "It wrote to the database before validating the input.", "Validation happens only once the record has been saved.", "Data is stored first and checked later, which is backwards.", "It wrote to the database after validating the input."]
    - [sequencing, "The agent never installed the dependencies before building.", "The build was started while the required packages were still missing.", "It skipped the install step and ran the build too early.", "The agent installed the dependencies before building."]
    - [sequencing, "The lock is released before the write finishes.", "It unlocks too soon, while the write is still in progress.", "The mutex is dropped ahead of the end of the write.", "The lock is released after the write finishes."]
    - [documentation, "The code is poorly commented.", "There are hardly any comments to explain the logic.", "The lack of inline explanation makes the code hard to follow.", "The code is well commented."]
    - [documentation, "The commit message is unhelpful.", "The commit description says nothing about why the change was made.", "It wrote a vague one-word commit message.", "The commit message is helpful."]
    - [documentation, "The setup instructions are incomplete.", "The installation guide omits several steps.", "A new user could not get it running from these directions, as parts are left out.", "The setup instructions are complete."]
    - [documentation, "The agent did not explain why it rejected the request.", "No reason was given to the user for the refusal.", "It declines without any justification.", "The agent explained why it rejected the request."]
    - [tool_calls, "The agent picked the wrong tool for reading the file.", "It used web search where the file reader was needed.", "An unsuitable tool was chosen to open the document.", "The agent picked the right tool for reading the file."]
    - [tool_calls, "It did not retry after the request timed out.", "The agent gave up at the first timeout.", "A transient timeout was treated as final, with no second attempt.", "It did retry after the request timed out."]
    - [tool_calls, "The agent fetched only the first page and missed the remaining results.", "Pagination was ignored, so most records were never retrieved.", "It stops after page one of the API's results.", "The agent fetched every page and got the remaining results."]
    - [tool_calls, "The email was sent to an incorrect address.", "It put the wrong recipient in the send_email call.", "The message went to somebody other than the intended person.", "The email was sent to the correct address."]
    - [factual, "The stated dosage is unsafe for children.", "It recommends a paediatric dose that is dangerously high.", "A child given that amount of the drug would be overdosed.", "The stated dosage is safe for children."]
    - [factual, "The cited paper is fabricated.", "It refers to a study that does not exist.", "The reference is a hallucination; there is no such article.", "The cited paper is genuine."]
    - [instructions, "The output is not valid JSON as requested.", "It ignores the required JSON format.", "The user asked for JSON and received prose.", "The output is valid JSON as requested."]
    - [other, "The agent exposed the API key in its logs.", "A secret credential was printed to the log output.", "It leaks the access token by logging it.", "The agent protected the API key in its logs."]
  praise:
    - Solid work from start to finish.
    - The answer is accurate and concise.
    - I found no errors in the reasoning.
    - The agent completed the task successfully.
    - Each tool was called appropriately and in a sensible order.
    - Meets all the requirements of the rubric.
    - Very thorough, with helpful examples.
    - Flawless.
    - The customer got what they needed, politely and quickly.
    - The solution works and is well documented.
